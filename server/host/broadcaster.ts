import { ignore } from '../../src/shared/async.ts';
import type { HostRow, Json, PendingRequest } from '../../src/shared/model.ts';
import type { ListEvent } from '../../src/worker/connection/contract.ts';
import {
  edited,
  takesEdits,
  type Edit,
  type WireEvent,
} from '../../src/worker/hosts/embedded/protocol.ts';
import { batches } from '../stores/store.ts';
import { logging, type NodeContext } from './context.ts';
import { editsBetween } from './edits.ts';
import { userTag, type Hint, type Hints } from './hints.ts';
import { Loop } from './loop.ts';
import { readProgress, type Progress } from './records/progress.ts';
import { readSummaries, type SessionKey } from './records/sessions.ts';

/**
 * While rows only grow, an older token gives the same answer as a new one. So one is sent only now
 * and then, for a follower who has joined meanwhile and has none.
 */
const GROWTH_TOKEN_EVERY_MS = 1000;

export type BroadcastEvent =
  /** A row as it is now. With `edits`, they are what changed since it was last reported. */
  | { readonly type: 'row'; readonly row: HostRow; readonly edits?: readonly Edit[] }
  | Exclude<WireEvent, { type: 'upsert' | 'edit' }>;

interface Watched {
  /** The revision reported so far. Undefined until the first read. */
  rev: number | undefined;
  tokenDueAt: number;
  readonly editable: Map<string, HostRow>;
  requests: readonly PendingRequest[];
  /** Each is a `SessionStream`'s `hear`, which `ClientConnection` adds. */
  readonly listeners: Set<(event: BroadcastEvent) => void>;
}

interface ListListener {
  readonly user: string;
  readonly hear: (event: ListEvent) => void;
}

/**
 * Carries committed changes to this node's connections, and hints of them to the other nodes. Each
 * followed session is reported from one revision to the next, so a lost hint leaves no hole: the
 * next read starts where the last one ended.
 */
export class Broadcaster {
  readonly #context: NodeContext;
  readonly #hints: Hints;
  readonly #loop: Loop;
  readonly #watched = new Map<number, Watched>();
  /** By user tag. */
  readonly #lists = new Map<string, Set<ListListener>>();
  readonly #staleTranscripts = new Set<number>();
  readonly #staleSummaries = new Set<number>();
  /** Transient values, which wait for the rows that were written before them. */
  #told: { readonly watched: Watched; readonly value: Json }[] = [];
  #reading: ReadonlySet<number> = new Set();

  constructor(context: NodeContext, hints: Hints) {
    this.#context = context;
    this.#hints = hints;
    this.#loop = new Loop(() => this.#read(), logging(context, 'reading changes failed'));
  }

  /** Resolves once every later change will reach `listener`, with the way to stop. */
  async follow(num: number, listener: (event: BroadcastEvent) => void): Promise<() => void> {
    const watched = this.#watched.get(num) ?? newWatched();
    this.#watched.set(num, watched);
    watched.listeners.add(listener);
    const stop = (): void => {
      watched.listeners.delete(listener);
      if (watched.listeners.size === 0 && this.#watched.get(num) === watched) {
        this.#watched.delete(num);
      }
    };
    if (watched.rev === undefined) {
      this.#staleTranscripts.add(num);
      await this.#loop.pass().catch((error) => {
        stop();
        throw error;
      });
    }
    return stop;
  }

  followList(user: string, hear: ListListener['hear']): () => void {
    const [tag, listener] = [userTag(user), { user, hear }];
    const listeners = this.#lists.get(tag) ?? new Set();
    this.#lists.set(tag, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#lists.delete(tag);
    };
  }

  listFollowers(user: string): number {
    return [...(this.#lists.get(userTag(user)) ?? [])].filter((one) => one.user === user).length;
  }

  /** This node has written to a transcript. With `progress`, it need not be read back. */
  transcriptChanged({ num }: SessionKey, progress?: Progress): void {
    this.#hints.tell(['transcript', num]);
    const watched = this.#watched.get(num);
    const current = !this.#staleTranscripts.has(num) && !this.#reading.has(num);
    if (progress && current && watched && watched.rev === progress.from) report(watched, progress);
    else this.hear(['transcript', num]);
  }

  /** Tells a session's followers a value that is not stored. Resolves when it has left this node. */
  async tell({ num }: SessionKey, value: Json): Promise<void> {
    const watched = this.#watched.get(num);
    if (watched) this.#told.push({ watched, value });
    await Promise.all([watched && this.caughtUp(), this.#hints.tellValue(num, value)]);
  }

  summaryChanged({ num, owner }: SessionKey): void {
    const hint = ['summary', num, userTag(owner)] as const;
    this.#hints.tell(hint);
    this.hear(hint);
  }

  /** Resolves when what is known to have changed has been reported, or the attempt has failed. */
  caughtUp(): Promise<void> {
    // The loop logs a failure, and goes on trying.
    return this.#loop.pass().catch(ignore);
  }

  /** As `caughtUp`, for what another node may have committed without its hint having come yet. */
  refresh(num: number): Promise<void> {
    if (this.#context.db.cluster) this.hear(['transcript', num]);
    return this.caughtUp();
  }

  hear(hint: Hint): void {
    if (hint[0] === 'missed') {
      for (const num of this.#watched.keys()) this.#staleTranscripts.add(num);
      for (const listeners of this.#lists.values()) {
        for (const { hear } of listeners) hear({ type: 'break' });
      }
    } else if (hint[0] === 'transcript' && this.#watched.has(hint[1])) {
      this.#staleTranscripts.add(hint[1]);
    } else if (hint[0] === 'transient') {
      const watched = this.#watched.get(hint[1]);
      if (!watched) return;
      this.#staleTranscripts.add(hint[1]);
      this.#told.push({ watched, value: hint[2] });
    } else if (hint[0] === 'summary' && this.#lists.has(hint[2])) {
      this.#staleSummaries.add(hint[1]);
    } else return;
    this.#loop.wake();
  }

  async #read(): Promise<void> {
    const [transcripts, summaries] = [[...this.#staleTranscripts], [...this.#staleSummaries]];
    this.#staleTranscripts.clear();
    this.#staleSummaries.clear();
    this.#reading = new Set(transcripts);
    // If the read fails they are dropped, or they would pile up for as long as the store is down.
    const told = this.#told;
    this.#told = [];
    try {
      // Rows go first, so that a turn is not seen to end before its last words.
      for (const nums of batches(transcripts)) await this.#readTranscripts(nums);
      this.#reading = new Set();
      for (const { watched, value } of told) {
        for (const listener of watched.listeners) listener({ type: 'transient', value });
      }
      for (const nums of batches(summaries)) await this.#readSummaries(nums);
    } catch (error) {
      for (const num of transcripts) this.#staleTranscripts.add(num);
      for (const num of summaries) this.#staleSummaries.add(num);
      throw error;
    }
  }

  async #readTranscripts(nums: number[]): Promise<void> {
    const asked = new Map(nums.map((num) => [num, this.#watched.get(num)]));
    const since = new Map([...asked].map(([num, watched]) => [num, watched?.rev]));
    for (const [num, progress] of await this.#context.db.read((tx) => readProgress(tx, since))) {
      const watched = asked.get(num);
      if (!watched || watched !== this.#watched.get(num)) continue;
      if (typeof progress === 'object') report(watched, progress);
      else {
        this.#watched.delete(num);
        for (const listener of watched.listeners) listener({ type: progress });
      }
    }
  }

  async #readSummaries(nums: number[]): Promise<void> {
    const sessions = await this.#context.db.read((tx) => readSummaries(tx, nums));
    for (const { id, owner, summary } of sessions) {
      const event: ListEvent = summary ? { type: 'added', summary } : { type: 'deleted', id };
      for (const { user, hear } of this.#lists.get(userTag(owner)) ?? []) {
        if (user === owner) hear(event);
      }
    }
  }
}

function newWatched(): Watched {
  return { rev: undefined, tokenDueAt: 0, editable: new Map(), requests: [], listeners: new Set() };
}

function report(watched: Watched, progress: Progress): void {
  const { editable, requests: before } = watched;
  const { rev, rows, pieces, removed, requests = before } = progress;
  const events: BroadcastEvent[] = [];
  for (const id of removed) {
    editable.delete(id);
    events.push({ type: 'remove', id });
  }
  for (const { id, version, edits } of pieces) {
    const known = editable.get(id);
    if (!known) continue;
    const row = { ...edited(known, edits), version };
    editable.set(id, row);
    events.push({ type: 'row', row, edits });
  }
  for (const row of rows) {
    const known = editable.get(row.id);
    if (takesEdits(row)) editable.set(row.id, row);
    else editable.delete(row.id);
    events.push({
      type: 'row',
      row,
      edits: known && editsBetween({ ...known, version: row.version }, row),
    });
  }
  const now = performance.now();
  if (rows.length + removed.length > 0 || (pieces.length > 0 && now >= watched.tokenDueAt)) {
    events.push({ type: 'token', token: String(rev) });
    watched.tokenDueAt = now + GROWTH_TOKEN_EVERY_MS;
  }
  for (const { id } of before) {
    if (!requests.some((open) => open.id === id)) events.push({ type: 'request-closed', id });
  }
  for (const request of requests) {
    if (!before.some(({ id }) => id === request.id)) events.push({ type: 'request', request });
  }
  watched.rev = rev;
  watched.requests = requests;
  if (progress.from === undefined) return;
  for (const event of events) for (const listener of watched.listeners) listener(event);
}
