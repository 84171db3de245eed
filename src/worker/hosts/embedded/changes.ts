import { countChars } from '../../../shared/chars.ts';
import { PAGE_ROWS } from '../../../shared/limits.ts';
import type { HostRow } from '../../../shared/model.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Changes, ChangesRequest } from '../../connection/contract.ts';
import type { RpcChannel } from './channel.ts';
import { digestOfRow, PAGE_BYTES } from './protocol.ts';
import * as schemas from './schemas.ts';

/**
 * Asks what has changed in a transcript. A new worker has no token, so it names its stored rows by
 * their digests, and the Host answers with an index in place of each row that is among them.
 */
export async function pullChanges(
  channel: RpcChannel,
  session: string,
  request: ChangesRequest,
  stored: readonly HostRow[] = [],
): Promise<Changes> {
  const known = request.since === undefined ? newestPage(stored) : [];
  const params = { session, ...request, known: known.map(digestOfRow) };
  const answer = await channel.request('changes', params);
  const changes = parse(schemas.RawChanges, answer, 'answer to changes');
  const filled = changes.rows.map((raw) => (typeof raw === 'number' ? known[raw] : raw));
  return { ...changes, rows: schemas.toRows(filled, changes.changedFrom) };
}

/** The Host sends no more than this, so to read the others would be wasted. */
function newestPage(rows: readonly HostRow[]): HostRow[] {
  let chars = 0;
  return rows
    .slice(-PAGE_ROWS)
    .toReversed()
    .filter((row, index) => (chars += countChars(row.parts)) <= PAGE_BYTES || index === 0);
}
