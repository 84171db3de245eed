// Subscriptions to conversations. Each has a scope of its own, so a new follow never hears the last.

import * as v from 'valibot';
import { abortError, ignore, onAbort } from '../../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { SessionEvent } from '../../connection/contract.ts';
import type { ToolCalls } from './calls.ts';
import { LiveRows } from './live-rows.ts';
import { ask, incompatible, type KandevApi, sessionPath, text } from './api.ts';
import type { KandevMessage } from './rows.ts';

const PROTOCOL = 2;
const Acknowledgement = v.object({
  success: v.boolean(),
  protocol_version: v.optional(v.number()),
  epoch: text,
  revision: text,
  error: v.optional(v.object({ code: text, message: text })),
});
const Scoped = v.object({ scope_id: v.string() });

export interface FollowsListener {
  message(sessionId: string, message: KandevMessage): void;
  isRunning(sessionId: string): boolean;
  /** The socket dropped frames, and broadcasts may have been among them. */
  lost(): void;
  deleted(sessionId: string): void;
}

export class Follows {
  readonly #listener: FollowsListener;
  readonly #scopes = new Map<string, { sessionId: string; conversation: LiveRows }>();
  #count = 0;

  constructor(listener: FollowsListener) {
    this.#listener = listener;
  }

  hear(payload: unknown): void {
    const { success, output } = v.safeParse(Scoped, payload);
    if (success) this.#scopes.get(output.scope_id)?.conversation.hear(payload);
  }

  track(sessionId: string, requests: readonly KandevMessage[]): void {
    for (const scope of this.#scopes.values()) {
      if (scope.sessionId === sessionId) scope.conversation.track(requests);
    }
  }

  async follow(
    link: KandevApi,
    calls: ToolCalls,
    sessionId: string,
    emit: (event: SessionEvent) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const scope = { session_id: sessionId, scope_id: `throughline-${++this.#count}` };
    const conversation = new LiveRows(sessionId, calls, {
      event: emit,
      message: (message) => this.#listener.message(sessionId, message),
      isRunning: () => this.#listener.isRunning(sessionId),
      over: (why) => {
        leave();
        if (why === 'ended') return void this.#explainEnd(link, sessionId, emit, signal);
        emit({ type: 'break' });
        if (why === 'lost') this.#listener.lost();
      },
    });
    this.#scopes.set(scope.scope_id, { sessionId, conversation });
    const request = { ...scope, consumer_kind: 'core' };
    const subscribing = ask(link, 'session.conversation.subscribe', request, Acknowledgement);
    const leave = () => {
      conversation.stop();
      if (!this.#scopes.delete(scope.scope_id)) return;
      // Kandev handles calls concurrently, so an unsubscribe that was sent sooner could run first.
      // If it fails, no harm is done: changes for a scope that is no longer listed are dropped.
      subscribing.then(() => link.call('session.conversation.unsubscribe', scope)).catch(ignore);
    };
    onAbort(signal, leave);

    try {
      const reply = await subscribing;
      if (signal.aborted) throw abortError(signal);
      if (!reply.success) {
        const code = reply.error?.code === 'not_found' ? 'gone' : 'host-error';
        throw new ThroughlineError(code, `Kandev: ${reply.error?.message ?? 'It gave no reason.'}`);
      }
      if (reply.protocol_version !== PROTOCOL) {
        const found = `This Kandev speaks conversation protocol ${reply.protocol_version}`;
        throw incompatible(`${found}, and this adapter speaks ${PROTOCOL}.`);
      }
      conversation.start(reply);
    } catch (error) {
      leave();
      throw error;
    }
  }

  /** Kandev also ends a subscription for other reasons than a deletion, such as a lost right. */
  async #explainEnd(
    link: KandevApi,
    sessionId: string,
    emit: (event: SessionEvent) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const failure = await link.http(sessionPath(sessionId)).then(ignore, (error: unknown) => error);
    if (link.signal.aborted) return;
    const gone = hasCode(failure, 'gone');
    if (!signal.aborted) emit({ type: gone ? 'gone' : 'break' });
    if (gone) this.#listener.deleted(sessionId);
  }
}
