import { childOf } from '../../shared/async.ts';
import type { Runtime } from '../../shared/runtime.ts';
import type { Connection } from '../connection/connection.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Manager } from '../sessions/manager.ts';
import type { Cache } from '../storage/cache.ts';
import { Transcript } from '../transcript/transcript.ts';

export interface ResidentsContext {
  readonly runtime: Runtime;
  readonly signal: AbortSignal;
  readonly cache: Cache;
  readonly connection: Connection;
  readonly manager: Manager;
  readonly outbox: Outbox;
  changed(sessionId: string): void;
}

interface Resident {
  readonly transcript: Transcript;
  readonly lifetime: AbortController;
  holders: number;
}

/** The sessions that a tab has open or that have a prompt on its way. Only these are followed. */
export class Residents {
  readonly #context: ResidentsContext;
  readonly #byId = new Map<string, Resident>();

  constructor(context: ResidentsContext) {
    this.#context = context;
  }

  get(id: string): Transcript | undefined {
    return this.#byId.get(id)?.transcript;
  }

  all(): [id: string, transcript: Transcript][] {
    return Array.from(this.#byId, ([id, { transcript }]) => [id, transcript]);
  }

  hold(id: string): { transcript: Transcript; release: () => void } {
    const resident = this.#byId.get(id) ?? this.#build(id);
    resident.holders++;
    this.review(id);
    return {
      transcript: resident.transcript,
      release: () => {
        resident.holders--;
        this.review(id);
      },
    };
  }

  reviewAll(): void {
    for (const id of Array.from(this.#byId.keys())) this.review(id);
  }

  /** Builds, links or drops a session, as the tabs, the outbox and the connection now require. */
  review(id: string): void {
    const { outbox, manager, connection, signal } = this.#context;
    if (signal.aborted) return;
    const known = this.#byId.get(id);
    if (!known?.holders && !outbox.isOnItsWay(id)) {
      this.#byId.delete(id);
      known?.lifetime.abort();
      return manager.drop(id);
    }

    const { transcript } = known ?? this.#build(id);
    const uncreated = outbox.creations.has(id);
    if (uncreated) transcript.assumeEmpty();
    transcript.setHost(uncreated ? undefined : connection.host);
    if (transcript.isGone) outbox.gone(id, transcript.error!);
  }

  #build(id: string): Resident {
    const context = this.#context;
    const { runtime, cache, manager, outbox } = context;
    const lifetime = childOf(context.signal);
    const ref = (): ReturnType<Manager['ref']> => manager.ref(id);
    manager.open(id);
    const transcript: Transcript = new Transcript(id, {
      runtime,
      cache,
      signal: lifetime.signal,
      ref,
      caughtUp: (host, signal) =>
        outbox.open(id, { host, signal, ref, freshRows: () => transcript.history.freshRows }),
      seen: (rows) => outbox.seen(id, rows),
      delivery: ({ promptId, delivery }) => outbox.delivered(id, promptId, delivery),
      gone: () => this.review(id),
      changed: () => context.changed(id),
    });
    const resident = { transcript, lifetime, holders: 0 };
    this.#byId.set(id, resident);
    return resident;
  }
}
