import {
  type Row,
  type Session,
  type SessionSnapshot,
  type Sync,
  ThroughlineError,
} from 'throughline';
import { settled } from '../settled.ts';

/** Stands where the session has rows that could not be read. */
export const GAP = 'gap';

export interface WholeHistory {
  readonly entries: readonly (Row | typeof GAP)[];
  /** The session as it was when the reading began, at its newest rows. */
  readonly latest: SessionSnapshot;
}

/** Reads every row that can be had. It moves the session's window, so no view may share `sync`. */
export async function readWhole(sync: Sync, id: string): Promise<WholeHistory> {
  const session = sync.session(id);
  const unsubscribe = session.subscribe(() => {});
  try {
    const latest = await settled(sync, session);
    if (latest.phase === 'error') throw new Error(latest.error?.message);
    return { latest, entries: await walkBack(session) };
  } finally {
    unsubscribe();
  }
}

async function walkBack(session: Session): Promise<WholeHistory['entries']> {
  const newestFirst: (Row | typeof GAP)[] = [];
  let lowest: string | undefined;

  for (;;) {
    const { rows, hasOlder } = session.getSnapshot();
    // A reconnect has put the window back at the newest rows.
    if (lowest !== undefined && hasOlder && rows[0] && rows[0].key > lowest) {
      await session.jumpTo(lowest);
      continue;
    }
    const taken = lowest === undefined ? -1 : rows.findIndex(({ key }) => key >= lowest!);
    for (const row of (taken < 0 ? rows : rows.slice(0, taken)).toReversed()) {
      newestFirst.push(row);
      lowest = row.key;
    }
    if (!hasOlder) break;

    if (await pages(session)) continue;
    newestFirst.push(GAP);
    const beyond = session.getSnapshot().beyondGap?.older;
    if (beyond === undefined) break;
    await session.jumpTo(beyond);
  }
  return newestFirst.toReversed();
}

/** Resolves false if the rows before the window need a connection. */
async function pages(session: Session): Promise<boolean> {
  try {
    await session.loadOlder();
    return true;
  } catch (error) {
    const codes = ['offline', 'needs-auth', 'gone'];
    if (error instanceof ThroughlineError && codes.includes(error.code)) return false;
    throw error;
  }
}
