// Watches the prompts of one followed session until the Host has stored or dropped them.

import * as v from 'valibot';
import { ignore } from '../../../shared/async.ts';
import type { Delivery, SessionEvent } from '../../connection/contract.ts';
import { type Fate, fateOf, promptIdOf } from './fate.ts';
import type { LogEvent } from './log.ts';
import type { Rpc } from './rpc.ts';

const QueueItem = v.object({ id: v.string(), message: v.unknown() });
const Canceled = v.object({ outcome: v.literal('canceled') });

const DELIVERY = {
  queued: 'queued',
  claimed: 'accepted',
  shown: 'accepted',
  stored: 'stored',
  lost: undefined,
} as const satisfies Record<Fate, Delivery | undefined>;

export interface WatchedLog {
  readonly id: string;
  emit(event: SessionEvent): void;
  /** The log from `from` to its end. Its rows have been emitted when this resolves. */
  eventsFrom(from: number): Promise<readonly LogEvent[]>;
}

export class Deliveries {
  readonly #rpc: Rpc;
  readonly #session: WatchedLog;
  /** By prompt id: where in the log its attempt began, and the Host's id for its message. */
  readonly #watched = new Map<string, { from: number; messageId?: string }>();
  readonly #shown = new Set<string>();
  #queued = new Set<string | undefined>();

  constructor(rpc: Rpc, session: WatchedLog) {
    this.#rpc = rpc;
    this.#session = session;
  }

  watch(promptId: string, from: number): void {
    if (this.#watched.get(promptId)?.from !== from) this.#watched.set(promptId, { from });
  }

  forget(promptId: string): void {
    this.#watched.delete(promptId);
    this.#shown.delete(promptId);
  }

  /** Call it after the event's rows were emitted. */
  event({ type, data }: LogEvent): void {
    if (type === 'user/message') {
      const promptId = promptIdOf(data);
      if (promptId && this.#watched.has(promptId)) this.#shown.add(promptId);
    } else if (type === 'assistant/chunk') {
      for (const promptId of this.#shown) this.#settle(promptId, 'stored');
    } else if (type === 'turn/end' || (type === 'agent/inbox/spliced' && v.is(Canceled, data))) {
      for (const [promptId, { from }] of this.#watched) {
        // If this fails, so does the connection, and the engine looks the prompt up again.
        if (!this.#queued.has(promptId)) this.lookup(promptId, from).catch(ignore);
      }
    }
  }

  /** Takes the whole queue, and withdraws a second copy of a prompt, which the browser resent. */
  queue(items: readonly unknown[]): void {
    this.#queued = new Set();
    for (const item of items) {
      if (!v.is(QueueItem, item)) continue;
      const promptId = promptIdOf(item.message);
      this.#queued.add(promptId);
      const watched = this.#watched.get(promptId ?? '');
      if (!watched || (watched.messageId ??= item.id) === item.id) continue;
      const payload = { sessionId: this.#session.id, itemId: item.id, action: { kind: 'remove' } };
      // If this fails and the copy stays queued, the next report of the queue leads here again.
      this.#rpc.call('session.updateQueue', payload).catch(ignore);
    }
  }

  async lookup(promptId: string, from: number): Promise<Delivery | undefined> {
    this.watch(promptId, from);
    const read = async () => fateOf(promptId, await this.#session.eventsFrom(from));
    let fate = await read();
    // The row may not be on the Host's disk yet, since no model call has followed it. So flush the
    // log, and read it again in case the Host crashed before the flush.
    if (fate === 'shown' && (await this.#rpc.flush(this.#session.id))) {
      fate = await read();
      if (fate === 'shown') fate = 'stored';
    }
    if (fate === 'stored' || fate === 'lost') this.#settle(promptId, fate);
    return fate && DELIVERY[fate];
  }

  #settle(promptId: string, delivery: 'stored' | 'lost'): void {
    if (!this.#watched.has(promptId)) return;
    this.forget(promptId);
    this.#session.emit({ type: 'delivery', promptId, delivery });
  }
}
