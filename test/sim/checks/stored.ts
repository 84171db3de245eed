// What is on the disk, read behind the worker's back.

import type { Row } from '../../../src/shared/model.ts';
import { chunksWithin, loadChunk } from '../../../src/worker/storage/chunks.ts';
import type { ModelHost } from '../host/host.ts';
import type { World } from '../world.ts';

/** By session, ascending. One with no rows is absent. */
export type Stored = Map<string, Row[]>;

export async function storedRows(world: World, host: ModelHost): Promise<Stored> {
  const { sim, disk, identities } = world;
  const stored: Stored = new Map();
  for (const name of disk.caches) {
    const owners = new Set<ModelHost | undefined>();
    await disk.peek(name, async (tx) => {
      for (const id of host.sessions.keys()) {
        const rows: Row[] = [];
        for (const record of await tx.scan<any>(chunksWithin(id, ''))) {
          rows.push(...((await loadChunk(tx, id, record)).span?.rows ?? []));
        }
        for (const row of rows) owners.add(identities.named(row.id));
        if (identities.named(rows[0]?.id) === host) stored.set(id, rows);
      }
    });
    if (owners.size > 1) sim.fail('nothing mixes two identities', `${name} has rows of two`);
  }
  return stored;
}
