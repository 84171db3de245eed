import { abortable, Bell, childOf, ignore, onAbort } from '../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../shared/errors.ts';
import { PAGE_ROWS } from '../../shared/limits.ts';
import { backoffMs, sleep, type Runtime } from '../../shared/runtime.ts';
import type { SessionEvent, SessionRef } from '../connection/contract.ts';
import type { Host } from '../connection/host.ts';
import { admitPage, admitRow } from './admit.ts';
import type { History } from './history.ts';
import type { Requests } from './requests.ts';

/** A follow that breaks sooner counts as a failure, and the next one waits. */
const STABLE_MS = 2000;
/** Breaks are routine on some Hosts, and a cursor's row may be deleted at any time. */
const FREE_RETRIES = 2;

export interface FollowerContext {
  readonly runtime: Runtime;
  readonly history: History;
  readonly requests: Requests;
  ref(): SessionRef;
  /** Whether anything reaches below the fresh edge. */
  wantsOlder(): boolean;
  /** The latest page is applied. `signal` aborts at the next break. */
  caughtUp(signal: AbortSignal): void;
  delivery(event: Extract<SessionEvent, { type: 'delivery' }>): void;
  failed(error: unknown): void;
  changed(): void;
}

/**
 * Follows one session on one connection. Each follow fetches the latest page and then, one at a
 * time from the fresh edge, the older pages that are wanted. A break starts it over.
 */
export class Follower {
  readonly #context: FollowerContext;
  readonly #host: Host;
  readonly #wanted = new Bell();
  #follow: AbortController | undefined;

  constructor(context: FollowerContext, host: Host) {
    this.#context = context;
    this.#host = host;
  }

  /** Ends when `signal` aborts or the session is gone. */
  async run(signal: AbortSignal): Promise<void> {
    const context = this.#context;
    const { runtime } = context;
    for (let retries = 0; !signal.aborted; retries++) {
      const startedAt = runtime.now();
      const error = await this.#followOnce(signal);
      if (signal.aborted || this.#host.signal.aborted) return;
      if (runtime.now() - startedAt >= STABLE_MS) retries = 0;

      const routine =
        error === undefined || (hasCode(error, 'bad-cursor') && retries < FREE_RETRIES);
      if (!routine) context.failed(error);
      if (hasCode(error, 'gone')) return;
      if (!routine || retries >= FREE_RETRIES) {
        const waits = routine ? retries - FREE_RETRIES : retries;
        await sleep(runtime, backoffMs(runtime, waits), signal).catch(ignore);
      }
    }
  }

  /** Call when `wantsOlder` may have become true. */
  wake(): void {
    if (this.#needsPage()) this.#wanted.ring();
  }

  /** Treats this moment as a break. */
  restart(): void {
    this.#follow?.abort();
  }

  /** Resolves the error that ended the follow, or undefined after a break. */
  async #followOnce(parent: AbortSignal): Promise<unknown> {
    const context = this.#context;
    const { history, requests } = context;
    const follow = childOf(parent);
    const { signal } = follow;
    this.#follow = follow;
    let failure: unknown;
    const fail = (error: unknown): void => {
      if (!signal.aborted) failure = error;
      follow.abort();
    };
    onAbort(signal, () => {
      history.broke();
      context.changed();
    });

    const listener = (event: SessionEvent): void => {
      if (event.type === 'break') return follow.abort();
      if (event.type === 'gone') return fail(gone());
      if (event.type === 'delivery') return context.delivery(event);
      try {
        if (event.type === 'upsert') history.live({ type: 'upsert', row: admitRow(event.row) });
        else if (event.type === 'remove') history.live(event);
        else if (event.type !== 'token') requests.receive(event);
      } catch (error) {
        // To go on without this event would leave a hole.
        fail(error);
      }
      context.changed();
    };

    try {
      await abortable(this.#host.follow(context.ref(), listener, signal), signal);
      signal.throwIfAborted();
      const latest = this.#fetchPage(signal);
      requests
        .pull(() => abortable(this.#host.requests(context.ref()), signal))
        .then(() => context.changed(), fail);
      await latest;
      for (;;) {
        signal.throwIfAborted();
        if (this.#needsPage()) await this.#fetchPage(signal);
        else await this.#wanted.next(signal);
      }
    } catch (error) {
      fail(error);
    }
    return failure;
  }

  #needsPage(): boolean {
    return this.#context.history.fresh?.cursor !== undefined && this.#context.wantsOlder();
  }

  #fetchPage(signal: AbortSignal): Promise<void> {
    const context = this.#context;
    return context.history.journaled(async (journal) => {
      const cursor = journal.edge?.cursor;
      const request = this.#host.page(context.ref(), { cursor, limit: PAGE_ROWS });
      const page = admitPage(await abortable(request, signal));
      signal.throwIfAborted();
      if (cursor !== undefined && page.older === cursor) {
        throw new ThroughlineError('host-error', 'The Host gave the same page again.');
      }
      context.history.applyPage(page, journal);
      if (!journal.edge) context.caughtUp(signal);
      context.changed();
    });
  }
}

export function gone(): ThroughlineError {
  return new ThroughlineError('gone', 'The Host does not have this session.');
}
