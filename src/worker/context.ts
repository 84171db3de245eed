// A part of the worker calls the parts below it directly, and tells those above it by emitting a
// `Change`. To see where one goes, search for its type: `Outbox`, `Engine`, `Account` and `Hub`
// are the listeners.

import { onAbort } from '../shared/async.ts';
import type { Json, Row } from '../shared/model.ts';
import type { Dismissal } from '../shared/protocol.ts';
import type { Retries } from '../shared/retry.ts';
import type { Runtime } from '../shared/runtime.ts';
import type { Delivery, ListEvent, SessionSummary } from './connection/contract.ts';

export type Change =
  /** This worker no longer owns the account, and its tabs must let go. */
  | { readonly type: 'ended'; readonly reason: Dismissal }
  /** A connection has opened to this Host and user. It comes before any of that one's events. */
  | { readonly type: 'reached'; readonly identity: string | undefined }
  | { readonly type: 'connection' }
  | { readonly type: 'list-event'; readonly event: ListEvent }
  /** Whose data the tabs show is now known, or is someone else's. */
  | { readonly type: 'identity' }
  /** The list's phase or error. */
  | { readonly type: 'list' }
  /** What a session's list row shows. */
  | { readonly type: 'summary'; readonly id: string }
  /** A session's rows, requests or phase, or a window on it. */
  | { readonly type: 'transcript'; readonly id: string }
  /** For the tabs that show the session now. */
  | { readonly type: 'transient'; readonly id: string; readonly value: Json }
  /** The Host has reported these rows, each of which shows a prompt. */
  | { readonly type: 'echo'; readonly id: string; readonly rows: readonly Row[] }
  | {
      readonly type: 'delivery';
      readonly id: string;
      readonly promptId: string;
      readonly delivery: Delivery | 'lost';
    }
  /** A reason to keep a session in memory has come or gone. */
  | { readonly type: 'residence'; readonly id: string }
  /** What waits in the outbox for a session. */
  | { readonly type: 'outbox'; readonly id: string }
  /** The Host has freshly accepted a prompt of this session. */
  | { readonly type: 'accepted'; readonly id: string }
  /** A prompt's files are leaving the outbox. */
  | { readonly type: 'files-sent'; readonly id: string; readonly files: ReadonlyMap<string, Blob> }
  /** What the Host last said it can do has been read from the disk. */
  | { readonly type: 'supports' }
  | { readonly type: 'created'; readonly summary: SessionSummary }
  /** Its stored history has had to make room. */
  | { readonly type: 'evicted'; readonly id: string }
  /** A database has failed (with `cause`), works again, or was deleted. It may lack earlier writes. */
  | { readonly type: 'storage'; readonly database: 'cache' | 'outbox'; readonly cause?: unknown };

/** What every part of the worker is given. The part ends when `signal` aborts. */
export interface Context {
  readonly runtime: Runtime;
  readonly signal: AbortSignal;
  readonly bus: ChangeBus;
  readonly retries: Retries;
}

/** Delivers each change at once: to its own listeners, and then to those of `parent`. */
export class ChangeBus {
  readonly #signal: AbortSignal;
  readonly #parent: ChangeBus | undefined;
  readonly #listeners = new Set<(change: Change) => void>();

  constructor(signal: AbortSignal, parent?: ChangeBus) {
    this.#signal = signal;
    this.#parent = parent;
  }

  emit(change: Change): void {
    if (this.#signal.aborted) return;
    for (const listener of this.#listeners) listener(change);
    this.#parent?.emit(change);
  }

  listen(signal: AbortSignal, listener: (change: Change) => void): void {
    this.#listeners.add(listener);
    onAbort(signal, () => this.#listeners.delete(listener));
  }
}

/** A context for a part that ends when `signal` aborts. Until then, its changes reach `parent`. */
export function within<Parent extends Context>(parent: Parent, signal: AbortSignal): Parent {
  return { ...parent, signal, bus: new ChangeBus(signal, parent.bus) };
}
