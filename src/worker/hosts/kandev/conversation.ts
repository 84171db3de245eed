// One follow: a session's revisioned changes as live events.

import * as v from 'valibot';
import type { SessionEvent } from '../../connection/contract.ts';
import { type Permission, permissionOf } from './permissions.ts';
import { Change, judge, type Position } from './revisions.ts';
import { keyOf, type Message, promptIdsOf, readMessage, toRow } from './rows.ts';

export interface ConversationListener {
  event(event: SessionEvent): void;
  /** Each live message, after its row. */
  message(message: Message): void;
  isRunning(): boolean;
  /** Nothing more will be reported. */
  over(why: 'reset' | 'lost' | 'ended'): void;
}

export class Conversation {
  readonly #listener: ConversationListener;
  #at: Position | undefined;
  #over = false;
  /** Changes can overtake the acknowledgement that says which of them are new. */
  #early: unknown[] = [];
  /** Kandev marks no row as streaming. It is the newest row, if text, until its turn ends. */
  #streaming: { message: Message; key: string } | undefined;
  #newestKey = '';
  #endedTurn: string | undefined;
  /** The turn of each open request, by its id. */
  readonly #requests = new Map<string, string>();

  constructor(listener: ConversationListener) {
    this.#listener = listener;
  }

  start(at: Position): void {
    this.#at = at;
    for (const payload of this.#early.splice(0)) this.hear(payload);
  }

  stop(): void {
    this.#over = true;
  }

  /** Also for a request from before the follow, which must be closed like any other. */
  track({ request, turnId }: Permission): void {
    this.#requests.set(request.id, turnId);
  }

  hear(payload: unknown): void {
    if (this.#over) return;
    if (!this.#at) return void this.#early.push(payload);
    const { success, output: change } = v.safeParse(Change, payload);
    if (!success) return this.#end('lost');
    const verdict = judge(this.#at, change);
    if (verdict === 'known') return;
    if (verdict !== 'next') return this.#end(verdict);
    this.#at = { epoch: change.epoch, revision: change.revision };
    for (const operation of change.operations) {
      if (!this.#over) this.#apply(operation);
    }
  }

  #apply({ kind, entity, id, message, turn }: Change['operations'][number]): void {
    if (entity === 'turn' && turn?.completed_at) this.#endTurn(id);
    if (entity !== 'message') return;
    if (kind === 'upsert') return this.#upsert(readMessage(message));
    if (kind !== 'remove') return this.#end('reset');
    if (this.#streaming?.message.id === id) this.#streaming = undefined;
    this.#emit({ type: 'remove', id });
    this.#closeRequest(id);
  }

  #upsert(message: Message): void {
    const key = keyOf(message);
    // Only a page shows where it belongs.
    if (!key) return this.#end('reset');
    if (key > this.#newestKey) {
      this.#settle();
      this.#newestKey = key;
    }
    if (message.author_type === 'user') this.#closeRequestsBefore(message.turn_id);
    const streaming = key === this.#newestKey && this.#mayGrow(message);
    if (key === this.#newestKey) this.#streaming = streaming ? { message, key } : undefined;
    this.#emit({ type: 'upsert', row: toRow(message, key, streaming) });

    // A row names one prompt. Those that Kandev merged into it are stored too.
    for (const promptId of promptIdsOf(message).slice(1)) {
      this.#emit({ type: 'delivery', promptId, delivery: 'stored' });
    }
    const permission = permissionOf(message);
    if (permission) {
      this.track(permission);
      this.#emit({ type: 'request', request: permission.request });
    } else if (message.type === 'permission_request') this.#closeRequest(message.id);
    this.#listener.message(message);
  }

  #mayGrow({ author_type, type, turn_id }: Message): boolean {
    const isText = author_type === 'agent' && (type === 'message' || type === 'thinking');
    return isText && turn_id !== this.#endedTurn && this.#listener.isRunning();
  }

  #endTurn(id: string): void {
    this.#endedTurn = id;
    this.#settle();
  }

  /** Kandev stops waiting for a request once the next turn has its prompt. */
  #closeRequestsBefore(turnId: string): void {
    for (const [id, turn] of this.#requests) {
      if (turnId && turn !== turnId) this.#closeRequest(id);
    }
  }

  #settle(): void {
    const last = this.#streaming;
    this.#streaming = undefined;
    if (last) this.#emit({ type: 'upsert', row: toRow(last.message, last.key) });
  }

  #closeRequest(id: string): void {
    if (this.#requests.delete(id)) this.#emit({ type: 'request-closed', id });
  }

  #emit(event: SessionEvent): void {
    if (!this.#over) this.#listener.event(event);
  }

  #end(why: 'reset' | 'lost' | 'ended'): void {
    this.stop();
    this.#listener.over(why);
  }
}
