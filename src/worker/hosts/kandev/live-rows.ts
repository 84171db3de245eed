// One follow: a session's revisioned changes as live events.

import * as v from 'valibot';
import type { SessionEvent } from '../../connection/contract.ts';
import type { ToolCalls } from './calls.ts';
import { isRequest, waitingAmong } from './requests.ts';
import { ConversationChange, judge, type RevisionPosition } from './revisions.ts';
import { keyOf, type KandevMessage, promptIdsOf, readMessage } from './rows.ts';

export interface LiveRowsListener {
  event(event: SessionEvent): void;
  /** Each live message, after its row. */
  message(message: KandevMessage): void;
  isRunning(): boolean;
  /** Nothing more will be reported. */
  over(why: 'reset' | 'lost' | 'ended'): void;
}

export class LiveRows {
  readonly #sessionId: string;
  readonly #calls: ToolCalls;
  readonly #listener: LiveRowsListener;
  #at: RevisionPosition | undefined;
  #over = false;
  /** Changes can overtake the acknowledgement that says which of them are new. */
  #early: unknown[] = [];
  /** Kandev marks no row as streaming. It is the newest row, if text, until its turn ends. */
  #streaming: KandevMessage | undefined;
  #newestKey = '';
  #endedTurn: string | undefined;
  /** The last turn's requests, answered or not, by row. */
  readonly #asked = new Map<string, KandevMessage>();
  /** Each open request as it was last reported, by its id. */
  #reported = new Map<string, string>();
  /** The newest version of each command whose output is being read. */
  readonly #reading = new Map<string, KandevMessage>();

  constructor(sessionId: string, calls: ToolCalls, listener: LiveRowsListener) {
    this.#sessionId = sessionId;
    this.#calls = calls;
    this.#listener = listener;
  }

  start(at: RevisionPosition): void {
    this.#at = at;
    for (const payload of this.#early.splice(0)) this.hear(payload);
  }

  stop(): void {
    this.#over = true;
  }

  /** Takes requests from before the follow, which must be closed like any other. */
  track(rows: readonly KandevMessage[]): void {
    for (const row of rows) if (!this.#asked.has(row.id)) this.#asked.set(row.id, row);
    this.#reportRequests();
  }

  hear(payload: unknown): void {
    if (this.#over) return;
    if (!this.#at) return void this.#early.push(payload);
    const { success, output: change } = v.safeParse(ConversationChange, payload);
    if (!success) return this.#end('lost');
    const verdict = judge(this.#at, change);
    if (verdict === 'known') return;
    if (verdict !== 'next') return this.#end(verdict);
    this.#at = { epoch: change.epoch, revision: change.revision };
    for (const operation of change.operations) {
      if (!this.#over) this.#apply(operation);
    }
  }

  #apply({ kind, entity, id, message, turn }: ConversationChange['operations'][number]): void {
    if (entity === 'turn' && turn?.completed_at) this.#endTurn(id);
    if (entity !== 'message') return;
    if (kind === 'upsert') return this.#upsert(readMessage(message));
    if (kind !== 'remove') return this.#end('reset');
    if (this.#streaming?.id === id) this.#streaming = undefined;
    this.#emit({ type: 'remove', id });
    this.#reading.delete(id);
    if (this.#asked.delete(id)) this.#reportRequests();
  }

  #upsert(message: KandevMessage): void {
    const key = keyOf(message);
    // Without a key, only reading the page again can place this message.
    if (!key) return this.#end('reset');
    if (key > this.#newestKey) {
      this.#settle();
      this.#newestKey = key;
    }
    if (message.author_type === 'user') this.#forgetRequestsBefore(message.turn_id);
    const streaming = key === this.#newestKey && this.#mayGrow(message);
    if (key === this.#newestKey) this.#streaming = streaming ? message : undefined;
    const ended = this.#calls.note(message);
    this.#show(message, streaming);
    for (const call of ended) this.#show(call);
    // After a reset the engine reads the page again, and this output with it.
    this.#readOutput(message).catch(() => this.#over || this.#end('reset'));

    // A row names one prompt. Those that Kandev merged into it are stored too.
    for (const promptId of promptIdsOf(message).slice(1)) {
      this.#emit({ type: 'delivery', promptId, delivery: 'stored' });
    }
    if (isRequest(message)) this.#asked.set(message.id, message);
    // A tool's row may bring the change that its request asks about.
    if (isRequest(message) || this.#reported.size > 0) this.#reportRequests();
    this.#listener.message(message);
  }

  #show(message: KandevMessage, streaming = false): void {
    const key = keyOf(message);
    if (key) this.#emit({ type: 'upsert', row: this.#calls.row(message, key, streaming) });
  }

  /** One read at a time for each command, however fast its output grows. */
  async #readOutput(message: KandevMessage): Promise<void> {
    const { outputs } = this.#calls;
    const underWay = this.#reading.has(message.id);
    if (underWay || outputs.lacks(message)) this.#reading.set(message.id, message);
    if (underWay) return;
    for (let wanted; !this.#over && (wanted = this.#reading.get(message.id));) {
      await outputs.read(this.#sessionId, wanted);
      const newest = this.#reading.get(message.id);
      if (newest) this.#show(newest);
      if (newest === wanted) this.#reading.delete(message.id);
    }
  }

  #mayGrow({ author_type, type, turn_id }: KandevMessage): boolean {
    const isText = author_type === 'agent' && (type === 'message' || type === 'thinking');
    return isText && turn_id !== this.#endedTurn && this.#listener.isRunning();
  }

  #endTurn(id: string): void {
    this.#endedTurn = id;
    this.#settle();
  }

  /** Kandev stops waiting for a request once the next turn has its prompt. */
  #forgetRequestsBefore(turnId: string): void {
    for (const [id, { turn_id }] of this.#asked) {
      if (turnId && turn_id !== turnId) this.#asked.delete(id);
    }
  }

  #settle(): void {
    const last = this.#streaming;
    this.#streaming = undefined;
    if (last) this.#show(last);
  }

  #reportRequests(): void {
    const before = this.#reported;
    this.#reported = new Map();
    for (const { request } of waitingAmong([...this.#asked.values()], this.#calls)) {
      const json = JSON.stringify(request);
      this.#reported.set(request.id, json);
      if (before.get(request.id) !== json) this.#emit({ type: 'request', request });
    }
    for (const id of before.keys()) {
      if (!this.#reported.has(id)) this.#emit({ type: 'request-closed', id });
    }
  }

  #emit(event: SessionEvent): void {
    if (!this.#over) this.#listener.event(event);
  }

  #end(why: 'reset' | 'lost' | 'ended'): void {
    this.stop();
    this.#listener.over(why);
  }
}
