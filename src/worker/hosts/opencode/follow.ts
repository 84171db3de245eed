import { childOf, ignore, Queue } from '../../../shared/async.ts';
import { ThroughlineError } from '../../../shared/errors.ts';
import { PAGE_ROWS } from '../../../shared/limits.ts';
import type { HostRow, Part } from '../../../shared/model.ts';
import { parse } from '../../../shared/wire/http.ts';
import { Recent } from '../../../shared/wire/recent.ts';
import type { Page, PageRequest, SessionEvent } from '../../connection/contract.ts';
import { type Api, sessionPath } from './api.ts';
import type { Drafts } from './drafts.ts';
import type { TranscriptChange } from './events.ts';
import {
  errorNotice,
  merge,
  type OpenCodeMessage,
  readMessage,
  toRow,
  wasStopped,
} from './messages.ts';
import { readPage } from './pages.ts';
import { OpenCodeSession } from './summaries.ts';

const HELD_MESSAGES = 32;
const HELD_KEYS = 2000;
const LOAD_TIMEOUT_MS = 30_000;

export interface FollowSource {
  readonly api: Api;
  readonly drafts: Drafts;
  readonly directory: string;
  /** The Host's time when the connection opened. No crash can have happened since. */
  readonly connectedAt: number;
  /** Whether the session was running then. */
  readonly wasRunning: boolean;
  /** Why the reply stands still, while OpenCode waits to call the model again. */
  retry(): Part | undefined;
}

/**
 * One followed session. An event brings one part of a message and a row is whole, so the messages
 * that changed last are held, and any other is read before its event is applied.
 */
export class OpenCodeFollow {
  readonly #id: string;
  readonly #source: FollowSource;
  readonly #listener: (event: SessionEvent) => void;
  readonly #life: AbortController;
  /** Keeps events in order while a message is being read. */
  readonly #queue = new Queue();
  readonly #held = new Recent<OpenCodeMessage>(HELD_MESSAGES);
  /** The key under which a message was first seen, or '' once it is removed. */
  readonly #keys = new Recent<string>(HELD_KEYS);
  #session: OpenCodeSession | undefined;
  /** OpenCode goes on listing reverted messages. They start at this key. */
  #revertKey: string | undefined;
  /** The latest page, asked for beside the session. It may lack a row that has been sent since. */
  #firstPage: ReturnType<typeof readPage> | undefined;
  #loading: string | undefined;
  #paged = false;
  #newestKey = '';
  #newestAgentKey = '';
  #failedKey = '';

  constructor(
    id: string,
    source: FollowSource,
    listener: (event: SessionEvent) => void,
    life: AbortController,
  ) {
    this.#id = id;
    this.#source = source;
    this.#listener = listener;
    this.#life = life;
  }

  open(): Promise<void> {
    this.#firstPage = readPage(this.#source.api, this.#id, { limit: PAGE_ROWS });
    this.#firstPage.catch(ignore);
    return this.#queue.run(async () => {
      const { api, directory } = this.#source;
      const { signal } = this.#life;
      const raw = await api.json(sessionPath(this.#id), { signal, errors: { 404: 'gone' } });
      const session = parse(OpenCodeSession, raw, 'session');
      if (session.directory && session.directory !== directory) {
        const where = `This session is in ${session.directory}, and the connection is to ${directory}.`;
        throw new ThroughlineError('unsupported', where);
      }
      if (session.revert) {
        const reverted = await api.message(this.#id, session.revert.messageID, signal);
        this.#revertKey = readMessage(reverted)?.key;
      }
      this.#session = session;
    });
  }

  emit(event: SessionEvent): void {
    this.#firstPage = undefined;
    if (!this.#life.signal.aborted) this.#listener(event);
  }

  /** Ends the follow, after the changes that came before. */
  end(type: 'break' | 'gone'): void {
    this.#inTurn(() => this.#endNow(type));
  }

  /** A revert and its undoing hide or show any number of rows, so the engine reads them again. */
  update({ revert }: OpenCodeSession): void {
    this.#inTurn(() => {
      if (JSON.stringify(revert) !== JSON.stringify(this.#session?.revert)) this.#endNow('break');
    });
  }

  showRetry(): void {
    this.#inTurn(() => {
      for (const message of this.#writing()) this.#show(message);
    });
  }

  apply(change: TranscriptChange): void {
    this.#inTurn(async () => {
      if (change.type === 'error') return this.#showFailure(change.error);
      if (change.type === 'remove') {
        this.#held.delete(change.messageId);
        this.#keys.set(change.messageId, '');
        if (this.#failedKey.endsWith(` ${change.messageId}`)) {
          this.emit({ type: 'remove', id: `${change.messageId}~error` });
        }
        return this.emit({ type: 'remove', id: change.messageId });
      }
      if (change.type === 'info') {
        const { info } = change;
        const isNew = this.#paged && info.key > this.#newestKey && !this.#keys.has(info.id);
        const known = isNew ? info : (this.#held.get(info.id) ?? (await this.#load(info.id)));
        return known && this.#show(merge(known, info));
      }
      const known = this.#held.get(change.messageId) ?? (await this.#load(change.messageId));
      if (!known) return;
      const message = merge(known, { ...known, pieces: [change.piece] });
      // A removed row could not come back, and this message may get another part.
      if (change.removed && !this.#row(message)) this.#endNow('break');
      else this.#show(message);
    });
  }

  async page({ cursor, limit }: PageRequest): Promise<Page> {
    const first = cursor === undefined && limit === PAGE_ROWS ? this.#firstPage : undefined;
    this.#firstPage = undefined;
    const { messages, older } = await (first ??
      readPage(this.#source.api, this.#id, { cursor, limit }));
    const merged = messages.map((stored) => {
      const { id } = stored;
      const held = this.#held.get(id);
      const message = this.#withHeld(stored);
      const firstSight = !this.#keys.has(id);
      if (held || id === this.#loading || (firstSight && message.open)) this.#held.set(id, message);
      if (firstSight) this.#note(message);
      return message;
    });
    this.#paged = true;
    const rows = merged.flatMap((message) => this.#row(message) ?? []);
    if (!older) return { rows };
    return rows.length ? { rows, older } : this.page({ cursor: older, limit });
  }

  /** A task that fails may have lost a change, so it is reported as a break. */
  #inTurn(task: () => unknown): void {
    this.#queue
      .run(async () => this.#session && !this.#life.signal.aborted && task())
      .catch(() => this.#endNow('break'));
  }

  #endNow(type: 'break' | 'gone'): void {
    if (this.#life.signal.aborted) return;
    this.#life.abort();
    this.#listener({ type });
  }

  /** Undefined if the message has been removed, in which case the event that says so will come. */
  async #load(id: string): Promise<OpenCodeMessage | undefined> {
    const read = childOf(this.#life.signal);
    const timer = setTimeout(() => read.abort(), LOAD_TIMEOUT_MS);
    this.#loading = id;
    try {
      const raw = await this.#source.api.message(this.#id, id, read.signal);
      if (raw === undefined) return undefined;
      const stored = readMessage(raw);
      if (!stored?.time) throw new TypeError('Only a page can place this message.');
      return this.#withHeld(stored);
    } finally {
      this.#loading = undefined;
      clearTimeout(timer);
      read.abort();
    }
  }

  /** The held copy wins a tie: if it is behind the stored one, an event is on its way. */
  #withHeld(stored: OpenCodeMessage): OpenCodeMessage {
    const key = this.#keys.get(stored.id) || stored.key;
    const message = this.#source.drafts.fill({ ...stored, key });
    const held = this.#held.get(stored.id);
    return held ? merge(message, held) : message;
  }

  #note({ id, key, role }: OpenCodeMessage): void {
    this.#keys.set(id, key);
    if (key > this.#newestKey) this.#newestKey = key;
    if (role === 'agent' && key > this.#newestAgentKey) this.#newestAgentKey = key;
  }

  #show(message: OpenCodeMessage): void {
    const previous = this.#held.get(message.id);
    const writing = previous ? [] : this.#writing();
    this.#held.set(message.id, message);
    this.#note(message);
    for (const changed of [...writing.filter((other) => this.#abandoned(other)), message]) {
      const row = this.#row(changed);
      if (row) this.emit({ type: 'upsert', row });
    }
  }

  /**
   * A turn that fails before the agent's message begins, say on an unknown model, leaves nothing in
   * OpenCode's storage. Its error is shown until the transcript is next read.
   */
  #showFailure(error: unknown): void {
    const prompt = this.#held.get(this.#newestKey.split(' ')[1]!);
    if (prompt?.role !== 'user' || prompt.key === this.#failedKey) return;
    if (wasStopped(error) || this.#writing().length) return;
    this.#failedKey = prompt.key;
    const [id, key] = [`${prompt.id}~error`, `${prompt.key}~error`];
    const parts = [errorNotice(error)];
    this.emit({ type: 'upsert', row: { id, key, role: 'system', time: prompt.time, parts } });
  }

  #writing(): OpenCodeMessage[] {
    return [...this.#held.values()].filter((message) => message.open && !this.#abandoned(message));
  }

  /** After a crash, OpenCode's storage says for ever that the message is being written. */
  #abandoned({ open, time, key }: OpenCodeMessage): boolean {
    const { connectedAt, wasRunning } = this.#source;
    return open && time < connectedAt && (!wasRunning || key < this.#newestAgentKey);
  }

  #row(message: OpenCodeMessage): HostRow | undefined {
    const context = {
      abandoned: this.#abandoned(message),
      parentId: this.#session?.parentID,
      retry: this.#source.retry(),
    };
    if (!this.#revertKey || message.key < this.#revertKey) return toRow(message, context);
    const { messageID, partID } = this.#session!.revert!;
    if (message.id !== messageID || !partID) return undefined;
    return toRow({ ...message, pieces: message.pieces.filter(({ id }) => id < partID) }, context);
  }
}
