import { ignore } from '../shared/async.ts';
import { toInfo } from '../shared/errors.ts';
import type { Json } from '../shared/model.ts';
import { share } from '../shared/patch.ts';
import type { Topic } from '../shared/protocol.ts';
import type { SessionListSnapshot, SessionSnapshot } from '../shared/snapshots.ts';
import { Cell } from './cell.ts';
import type { Mirror } from './mirror.ts';

type Phased = SessionListSnapshot | SessionSnapshot;

export interface TopicOptions<T> {
  readonly initial: T;
  topic(shown: T): Topic;
  /** The last listener has left, when the store showed `shown`. */
  released?(shown: T): void;
}

/** The list or one session, subscribed to for as long as it has listeners. */
export class TopicStore<T extends Phased> {
  readonly cell: Cell<T>;
  /** The last transient value, boxed so that an equal one is news too. */
  readonly #transient = new Cell<[Json]>([null]);
  readonly #mirror: Mirror;
  readonly #options: TopicOptions<T>;
  #unsubscribe: (() => void) | undefined;
  /** Whether the present worker has yet to fill `cell`. */
  #inherited = true;

  constructor(mirror: Mirror, options: TopicOptions<T>) {
    this.#mirror = mirror;
    this.#options = options;
    this.cell = new Cell(options.initial, (watched) => {
      if (watched) this.#open();
      // StrictMode, and a change of listener, subscribe again at once.
      else queueMicrotask(() => this.#closeIfUnwatched());
    });
  }

  /** The listener counts as a subscriber, since only those are told. */
  onTransient(listener: (value: Json) => void): () => void {
    const stops = [
      this.cell.subscribe(ignore),
      this.#transient.subscribe(() => listener(this.#transient.value[0])),
    ];
    return () => stops.forEach((stop) => stop());
  }

  /** The worker is gone. What is shown stays, but is no longer live. */
  detached(): void {
    const shown = this.cell.value;
    this.#inherited = true;
    if (shown.phase === 'live') this.cell.set({ ...shown, phase: 'cached' });
  }

  reset(): void {
    this.cell.set(this.#options.initial);
  }

  /** Drops what is shown, unless the present worker has given it. */
  dropInherited(): void {
    if (this.#inherited && this.cell.value.phase === 'cached') this.reset();
  }

  /** No worker will come, at least for now. With `wipe`, what is shown goes too. */
  failed(cause: unknown, wipe: boolean): void {
    if (!wipe && this.cell.value.phase !== 'loading') return;
    this.cell.set({ ...this.#options.initial, phase: 'error', error: toInfo(cause) });
  }

  #open(): void {
    this.#unsubscribe ??= this.#mirror.subscribe<T>({
      topic: () => this.#options.topic(this.cell.value),
      transient: (value) => this.#transient.set([value]),
      receive: (value, first) => {
        const shown = this.cell.value;
        if (first) this.#inherited = shown.phase === 'cached';
        // A new worker starts from nothing, and the tab must not flash empty meanwhile.
        if (this.#inherited && value.phase === 'loading') return undefined;
        const next = this.#inherited ? share(shown, value) : value;
        this.#inherited = false;
        this.cell.set(next);
        return next;
      },
    });
  }

  #closeIfUnwatched(): void {
    if (this.cell.watched || !this.#unsubscribe) return;
    this.#unsubscribe();
    this.#unsubscribe = undefined;
    const shown = this.cell.value;
    this.reset();
    this.#options.released?.(shown);
  }
}
