import type { TurnOutcome } from '../agent.ts';
import type { NodeContext } from '../context.ts';
import { toMessages } from '../data/messages.ts';
import { measure, readExtent, type Read } from '../records/history.ts';
import { readRow } from '../records/rows.ts';
import type { SessionKey } from '../records/sessions.ts';
import type { TurnEnd } from '../settings.ts';

export interface EndedTurn {
  readonly session: SessionKey;
  readonly promptId: string;
  /** The prompt's row. */
  readonly rowId: string;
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
    const reading = this.#messagesFrom(session, rowId);
    const call = reading
      .then((messages) =>
        onTurnEnd({ user: session.owner, sessionId: session.id, messages, ...turn }),
      )
      .catch((error) => onError(error, '`onTurnEnd` failed'))
      .finally(() => this.pending.delete(call));
    this.pending.add(call);
    await Promise.allSettled([reading]);
  }

  async #messagesFrom(session: SessionKey, rowId: string): Promise<TurnEnd['messages']> {
    const { num, owner } = session;
    const { users, limits } = this.#context;
    const read: Read = (work) => users.read(owner, work);
    const first = await read((tx) => readRow(tx, num, rowId));
    if (!first) return [];
    const extent = await measure(read, num, limits.historyBytes, Number(first.key));
    return toMessages(this.#context, session, await readExtent(read, num, extent));
  }
}
