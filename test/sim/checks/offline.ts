// What the disk must have after a quiet spell online, and what a tab can then read offline.

import type { Session } from '../../../src/client/api.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import type { HostRow } from '../../../src/shared/model.ts';
import type { SessionSnapshot } from '../../../src/shared/snapshots.ts';
import type { TabProcess } from '../browser/browser.ts';
import { AGENT_WORD, showRow, showRows } from '../host/log.ts';
import type { ModelSession } from '../host/session.ts';
import { leaveSession, openSession } from '../user.ts';
import { pause, within } from '../waiting.ts';
import type { World } from '../world.ts';
import { textOf } from './prompts.ts';
import { same } from './rows.ts';
import type { Unsettled } from './settled.ts';
import { storedRows, type Stored } from './stored.ts';

const DEFAULT_RECENT = 20;
const REACHABLE = 'every stored row can be reached offline';

/** What happened to which sessions while the user looked away. */
export interface Expected {
  readonly worked: Set<ModelSession>;
  readonly kept: Set<ModelSession>;
  readonly restored: Map<ModelSession, { lost: HostRow[]; grown: HostRow[] }>;
}

/** The recent sessions whose last change showed in the list, and came after any loss of the cache. */
function caughtUp({ host, traits, disk }: World): ModelSession[] {
  if (traits.catchUp === false || traits.cacheBytes !== undefined) return [];
  return host.listed
    .toSorted((a, b) => b.summary.updatedAt - a.summary.updatedAt)
    .slice(0, traits.catchUp?.sessions ?? DEFAULT_RECENT)
    .filter(({ log, announced }) => announced === log.token)
    .filter(({ summary }) => !summary.blank && summary.updatedAt > disk.lossAt);
}

export function notCaughtUp(
  world: World,
  stored: Stored,
  { kept }: Expected,
): Unsettled | undefined {
  const recent = caughtUp(world);
  for (const session of world.host.sessions.values()) {
    const { id, log, deleted } = session;
    const rows = stored.get(id) ?? [];
    let problem: string | undefined;
    if (deleted) problem = rows.length > 0 ? 'is deleted' : undefined;
    else if (recent.includes(session) && !isSameRow(rows.at(-1), log.rows.at(-1))) {
      problem = 'lacks its last reply';
    } else if (kept.has(session) && lackedBy(rows, session)) problem = 'is kept, and not whole';
    if (problem) {
      const detail = `${id} ${problem}\ndisk ${showRows(rows)}\nHost ${showRows(log.rows)}`;
      return { detail, session: id };
    }
  }
  return undefined;
}

export async function checkOffline(
  world: World,
  tab: TabProcess,
  expected: Expected,
): Promise<void> {
  const { sim, host } = world;
  const recent = caughtUp(world);
  for (const session of host.listed) {
    const { id, log } = session;
    const fail = (invariant: string, detail: string): void =>
      sim.fail(invariant, `offline, ${id} ${detail}`, id);
    const rows = (await storedNow(world)).get(id) ?? [];
    const { down, up } = await within(tab, `reading ${id}`, () => walk(tab, id));
    const [opened] = down;

    for (const [way, windows] of Object.entries({ down, up })) {
      const reached = new Set(windows.flatMap((window) => window.rows.map((row) => row.id)));
      const missed = rows.filter((row) => !reached.has(row.id));
      if (missed.length > 0) fail(REACHABLE, `hides ${showRows(missed)} on the way ${way}`);
    }
    const unbroken = down.find(({ hasOlder, hasNewer }) => !hasOlder && !hasNewer);
    if (opened.keptOffline && (!unbroken || unbroken.rows.length < rows.length)) {
      fail(
        'a kept session is whole',
        `shows ${showRows(unbroken?.rows ?? [])} of ${showRows(rows)}`,
      );
    }
    if (expected.kept.has(session) && !opened.keptOffline) {
      fail('a kept session is whole', 'was kept, and does not say so');
    }
    if (recent.includes(session)) {
      const last = log.rows.at(-1);
      if (!isSameRow(opened.rows.at(-1), last) || !same(opened.requests, session.requests)) {
        fail('what happened elsewhere is on disk', `shows ${JSON.stringify(opened)}`);
      }
    }
    const { lost = [], grown = [] } = expected.restored.get(session) ?? {};
    for (const window of [...down, ...up]) {
      const [old, fresh] = [lost, grown].map((some) =>
        some.find((row) => window.rows.some((shown) => shown.id === row.id)),
      );
      if (old && fresh)
        fail('a window has one history', `has ${showRow(old)} and ${showRow(fresh)}`);
    }
    const unread = (): boolean =>
      tab.sync.sessions.getSnapshot().rows.find((row) => row.id === id)!.unread;
    const isNew = expected.worked.has(session);
    // A mark waits up to 5 s for a reply that is not stored, as after a full disk.
    if (isNew && !unread() && !isSameRow(rows.at(-1), log.rows.at(-1))) await sim.sleep(5000);
    if (unread() !== isNew) fail('unread is what is new', `has unread ${unread()}`);
  }
  await checkSearch(world, tab, await storedNow(world));
}

/** Reading one session may evict another from a small cache, a moment later. */
async function storedNow(world: World): Promise<Stored> {
  await world.sim.sleep(50);
  return storedRows(world, world.host);
}

async function checkSearch({ sim }: World, tab: TabProcess, stored: Stored): Promise<void> {
  const rows = Array.from(stored.values()).flat();
  const wanted = rows.filter((row) => textOf(row).includes(AGENT_WORD)).map(({ id }) => id);
  if (wanted.length >= LIMITS.hits) return;
  const { hits } = await within(tab, 'a search', () =>
    tab.sync.search(AGENT_WORD.toUpperCase(), { limit: LIMITS.hits }),
  );
  const found = hits.map(({ rowId }) => rowId);
  if (!same(found.toSorted(), wanted.toSorted())) {
    sim.fail(
      'search finds what is stored',
      `found  ${found.join(' ')}\nstored ${wanted.join(' ')}`,
    );
  }
}

/** Every window on the way from the newest rows to the oldest, across gaps, and on the way back. */
async function walk(tab: TabProcess, id: string): Promise<Record<string, SessionSnapshot[]>> {
  openSession(tab, id);
  const opened = tab.open.get(id)!;
  const { session } = opened;
  opened.roaming = true;
  do await pause(tab, 40);
  while (session.getSnapshot().phase === 'loading');
  const down = await follow(session, 'hasOlder', 'older', () => session.loadOlder());
  const up = await follow(session, 'hasNewer', 'newer', () => session.loadNewer());
  leaveSession(tab, id);
  return { down, up };
}

async function follow(
  session: Session,
  more: 'hasOlder' | 'hasNewer',
  side: 'older' | 'newer',
  load: () => Promise<unknown>,
): Promise<SessionSnapshot[]> {
  const windows = [session.getSnapshot()];
  while (windows.at(-1)![more]) {
    const loaded = await load().then(
      () => true,
      (error) => (error.code === 'offline' ? false : Promise.reject(error)),
    );
    windows.push(session.getSnapshot());
    if (loaded) continue;
    const key = session.getSnapshot().beyondGap?.[side];
    if (key === undefined) break;
    await session.jumpTo(key);
    windows.push(session.getSnapshot());
  }
  return windows;
}

function isSameRow(shown: HostRow | undefined, row: HostRow | undefined): boolean {
  return same(shown && { ...shown, renderKey: undefined }, row);
}

/** Elusive rows do not count: nothing tells the worker of one below what it has read. */
function lackedBy(rows: readonly HostRow[], { log }: ModelSession): boolean {
  const ids = new Set(rows.map(({ id }) => id));
  return log.rows.some(({ id }) => !ids.has(id) && !log.elusive.has(id));
}
