import { hasCode } from '../../../src/shared/errors.ts';
import type { TurnOutcome } from '../agent.ts';
import type { NodeContext } from '../context.ts';
import { toMessages } from '../data/messages.ts';
import { measure, readExtent, type Read } from '../records/history.ts';
import { readRow } from '../records/rows.ts';
import { findSession, type SessionKey } from '../records/sessions.ts';
import type { TurnEnd } from '../settings.ts';

export interface EndedTurn {
  readonly session: SessionKey;
  readonly promptId: string;
  /** The prompt's row. Absent if this node has lost the session during the turn. */
  readonly rowId?: string;
  readonly outcome: TurnOutcome;
  readonly error?: unknown;
}

/** Tells `onTurnEnd` of the turns that end on this node. */
export class TurnReports {
  /** The calls that have not settled, which a shutdown waits for. */
  readonly pending = new Set<Promise<unknown>>();
  readonly #context: NodeContext;

  constructor(context: NodeContext) {
    this.#context = context;
  }

  /** Resolves once the turn's rows are read, so the next turn cannot replace them first. */
  async report({ session, rowId, ...turn }: EndedTurn): Promise<void> {
    const { onTurnEnd, onError } = this.#context;
    if (!onTurnEnd) return;
    // The node that has taken the session over reports its turn.
    if (rowId === undefined && !(await this.#isDeleted(session))) return;
    const reading = this.#messagesFrom(session, rowId).catch((error) => {
      if (!hasCode(error, 'gone')) onError(error, 'reading a turn for `onTurnEnd` failed');
      return [];
    });
    const call = reading
      .then((messages) =>
        onTurnEnd({ user: session.owner, sessionId: session.id, messages, ...turn }),
      )
      .catch((error) => onError(error, '`onTurnEnd` failed'))
      .finally(() => this.pending.delete(call));
    this.pending.add(call);
    await reading;
  }

  #isDeleted({ owner, id }: SessionKey): Promise<boolean> {
    const finding = this.#context.users.read(owner, (tx) => findSession(tx, owner, id));
    return finding.then(
      () => false,
      (error) => hasCode(error, 'gone'),
    );
  }

  async #messagesFrom(session: SessionKey, rowId?: string): Promise<TurnEnd['messages']> {
    if (rowId === undefined) return [];
    const { num, owner } = session;
    const { users, limits } = this.#context;
    const read: Read = (work) => users.read(owner, work);
    const first = await read((tx) => readRow(tx, num, rowId));
    if (!first) return [];
    const extent = await measure(read, num, limits.historyBytes, Number(first.key));
    return toMessages(this.#context, session, await readExtent(read, num, extent));
  }
}
