import { childOf } from '../../shared/async.ts';
import { hasCode } from '../../shared/errors.ts';
import type { HostRow, Json, PendingRequest } from '../../shared/model.ts';
import type {
  Page,
  PageRequest,
  SessionEvent,
  SessionRef,
} from '../../worker/connection/contract.ts';
import { assert } from './assert.ts';
import type { Client } from './client.ts';
import { assertAscending, isOlder } from './ledger.ts';

/** Follows a session as the engine does: it reads once, applies events, and starts over on a break. */
export class Observer {
  readonly client: Client;
  readonly session: SessionRef;
  readonly requests = new Map<string, PendingRequest>();
  /** Prompts that an event has reported stored. */
  readonly stored = new Set<string>();
  /** Prompts that a case takes back, which a Host may report lost. */
  readonly withdrawn = new Set<string>();
  readonly transients: Json[] = [];
  /** The last `token` event, and the rows that had been delivered by then. */
  vouched: { readonly token: string; readonly rows: HostRow[] } | undefined;
  breaks = 0;
  gone = false;
  readonly #rows = new Map<string, HostRow>();
  readonly #life: AbortController;
  #ready: Promise<void> = Promise.resolve();
  #subscribed: Promise<void> = Promise.resolve();

  private constructor(client: Client, { id, address }: SessionRef) {
    this.client = client;
    this.session = address === undefined ? { id } : { id, address };
    this.#life = childOf(client.link.signal);
  }

  static async start(client: Client, session: SessionRef): Promise<Observer> {
    const follower = new Observer(client, session);
    follower.#ready = follower.#follow();
    await follower.ready();
    return follower;
  }

  get rows(): HostRow[] {
    return [...this.#rows.values()].toSorted((a, b) => (a.key < b.key ? -1 : 1));
  }

  unfollow(): void {
    this.#life.abort();
  }

  /** Resolves once the session is followed and read, however many breaks that takes. */
  async ready(): Promise<void> {
    for (let awaited; awaited !== this.#ready;) await (awaited = this.#ready);
  }

  /** A break discards a page in flight, so it is asked for again. */
  async page(request: PageRequest): Promise<Page> {
    for (;;) {
      const { breaks } = this;
      await this.#subscribed;
      const reply = this.client.host.page(this.session, request);
      await Promise.allSettled([reply]);
      if (breaks === this.breaks)
        return this.client.trial.ledger.page(this.session.id, await reply);
    }
  }

  /** Every row, by paging to the start of history. */
  async history(limit = 100, from?: string): Promise<HostRow[]> {
    const all: HostRow[] = [];
    let cursor = from;
    do {
      const { rows, older } = await this.page(cursor === undefined ? { limit } : { limit, cursor });
      all.unshift(...rows);
      assertAscending(all, 'An older page must lie wholly below the page above it');
      cursor = older;
    } while (cursor !== undefined);
    return all;
  }

  async #follow(): Promise<void> {
    const follow = childOf(this.#life.signal);
    const { host, trial } = this.client;
    const live = new Map<string, HostRow>();
    let journal: SessionEvent[] | undefined = [];
    let broken = false;

    const listener = (event: SessionEvent) =>
      trial.guard(async () => {
        assert(!broken, `A "${event.type}" event came after the break that ended the follow.`);
        assert(!follow.signal.aborted, `A "${event.type}" event came after unfollowing.`);
        this.#check(event, live, journal === undefined);
        if (event.type !== 'break') return journal ? void journal.push(event) : this.#apply(event);
        broken = true;
        this.breaks++;
        follow.abort();
        await (this.#ready = this.#followAgain());
      });

    const subscribe = async (): Promise<void> => {
      // Without the pause, an adapter that breaks at once would starve the deadline's timer.
      if (this.breaks > 0) await trial.pause();
      follow.signal.throwIfAborted();
      await host.follow(this.session, listener, follow.signal, this.rows);
    };

    try {
      await (this.#subscribed = subscribe());
      const rows = await this.history();
      const requests = trial.ledger.value(await host.requests(this.session));
      if (broken) return;
      this.#rows.clear();
      this.requests.clear();
      for (const row of rows) this.#rows.set(row.id, row);
      for (const request of requests) this.requests.set(request.id, request);
      for (const event of journal) this.#apply(event);
      journal = undefined;
    } catch (error) {
      if (!broken) throw error;
    }
  }

  async #followAgain(): Promise<void> {
    await this.#follow().catch((error: unknown) => {
      if (hasCode(error, 'gone')) this.gone = true;
      else if (!this.#life.signal.aborted && !this.client.mayClose) throw error;
    });
  }

  #check(event: SessionEvent, live: Map<string, HostRow>, read: boolean): void {
    const { ledger } = this.client.trial;
    ledger.value(event);
    if (event.type === 'upsert') {
      const { row } = event;
      ledger.row(this.session.id, row);
      assert(!isOlder(row, live.get(row.id)), `The version of row ${row.id} went back.`);
      live.set(row.id, row);
    } else if (event.type === 'delivery') {
      if (this.withdrawn.has(event.promptId)) return;
      assert(event.delivery !== 'lost', 'A prompt was reported lost on a healthy Host.');
      if (event.delivery !== 'stored') return;
      const shown = this.rows.some((row) => row.promptId === event.promptId);
      assert(shown || !read, 'A prompt was reported stored before its row was delivered.');
      this.stored.add(event.promptId);
    } else if (event.type === 'transient') {
      this.transients.push(event.value);
    } else if (event.type === 'gone') {
      this.gone = true;
    } else if (event.type === 'token' && read) {
      this.vouched = { token: event.token, rows: this.rows };
    }
  }

  #apply(event: SessionEvent): void {
    if (event.type === 'upsert' && !isOlder(event.row, this.#rows.get(event.row.id))) {
      this.#rows.set(event.row.id, event.row);
    }
    if (event.type === 'remove') this.#rows.delete(event.id);
    if (event.type === 'request') this.requests.set(event.request.id, event.request);
    if (event.type === 'request-closed') this.requests.delete(event.id);
  }
}
