import { hasCode, ThroughlineError, toInfo } from '../../shared/errors.ts';
import type { Runtime } from '../../shared/runtime.ts';
import type { SessionRef, SessionSummary } from '../connection/contract.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import type { Errand } from '../storage/outbox-store.ts';
import { inState, isPassing, type OutboxEntry } from './entry.ts';
import type { Operations } from './operations.ts';
import { settleRefusals } from './refusals.ts';

/**
 * How long a new title is still laid over the list after the Host has accepted it. The reply can
 * come before the list's event, and the old title would flash up in between.
 */
const TITLE_SETTLES_MS = 2000;

/** The list, as far as an errand needs it. */
export interface Listing {
  ref(sessionId: string): SessionRef;
  created(summary: SessionSummary): void;
  deleted(sessionId: string): void;
}

/** Carries out a creation, a rename or a deletion. Rejects if it should be tried again later. */
export async function runErrand(
  entry: OutboxEntry<Errand>,
  connection: GuardedConnection,
  list: Listing,
  operations: Operations,
  runtime: Runtime,
): Promise<void> {
  const { kind, sessionId: id, title, options, known } = entry.record;
  const session = list.ref(id);
  // Committing proves that this worker still owns the outbox, and that it is this identity's.
  if (!(await operations.commit(entry, inState(entry.record, 'sending')))) return;
  try {
    if (kind === 'create') {
      list.created(await connection.create({ id, title, options }));
      return operations.note(entry, undefined);
    }
    if (kind === 'rename') {
      await (connection.rename ?? unsupported)(session, title!, entry.record.id);
      operations.note(entry, inState(entry.record, 'accepted'));
      return void runtime.after(TITLE_SETTLES_MS, () => operations.note(entry, undefined));
    }
    await (connection.delete ?? unsupported)(session, known).catch((error: unknown) => {
      if (!hasCode(error, 'gone')) throw error;
    });
    list.deleted(id);
    // In order, so that the deletion is the last to leave the disk.
    const lane = operations.lane(id).filter((other) => other !== entry);
    for (const each of [...lane, entry]) operations.note(each, undefined);
  } catch (error) {
    const refused = hasCode(error, 'rejected', 'gone', 'invalid', 'limit', 'unsupported');
    if (!refused && isPassing(error, entry)) throw error;
    operations.note(entry, inState(entry.record, 'rejected', toInfo(error)));
    settleRefusals(operations, id);
  }
}

/**
 * For a Host that keeps order: resolves once the creation has left, so that what waits behind it can
 * leave too. If it then fails, `runErrand` repeats it, and learns why. `onReply` is called either way.
 */
export async function startCreation(
  entry: OutboxEntry<Errand>,
  connection: GuardedConnection,
  list: Listing,
  operations: Operations,
  onReply: () => void,
): Promise<void> {
  const { sessionId: id, title, options } = entry.record;
  if (!(await operations.commit(entry, inState(entry.record, 'sending')))) return;
  const created = (summary: SessionSummary): void => {
    list.created(summary);
    operations.note(entry, undefined);
  };
  const failed = (): void => {
    entry.leftOn = undefined;
    if (!connection.signal.aborted) entry.failures++;
    operations.changed(id);
  };
  void connection.create({ id, title, options }).then(created, failed).then(onReply);
  entry.leftOn = connection.signal;
  operations.changed(id);
}

export function unsupported(): never {
  throw new ThroughlineError('unsupported', 'This Host cannot do that.');
}
