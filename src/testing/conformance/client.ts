import { childOf } from '../../shared/async.ts';
import { Journal } from '../../shared/journal.ts';
import { realRuntime, sleep } from '../../shared/runtime.ts';
import type {
  Adapter,
  HostConnection,
  ListEvent,
  SessionRef,
  SessionSummary,
} from '../../worker/connection/contract.ts';
import { assert } from './assert.ts';
import type { Trial } from './trial.ts';

/** One connection, with the session list as its events leave it. */
export class Client {
  readonly trial: Trial;
  readonly adapter: Adapter;
  readonly link: AbortController;
  /** Pulled only at the start and after a break, so that it shows what the events say. */
  readonly listed = new Map<string, SessionSummary>();
  host!: HostConnection;
  /** Set by a case that cuts the connection. In any other, its end is a failure. */
  mayClose = false;
  closedBy: Error | undefined;
  readonly #journal = new Journal<ListEvent>();

  private constructor(trial: Trial) {
    this.trial = trial;
    this.adapter = trial.driver.adapter();
    this.link = childOf(trial.signal);
  }

  static async connect(trial: Trial): Promise<Client> {
    const client = new Client(trial);
    client.host = await client.adapter.connect(
      {
        list: (event) => trial.guard(() => client.#onEvent(event)),
        closed: (error) => trial.guard(() => client.#onClosed(error)),
      },
      client.link.signal,
    );
    client.host.looking?.(true);
    await client.#pull();
    const { pollEveryMs } = client.adapter;
    if (pollEveryMs) trial.guard(() => client.#poll(pollEveryMs));
    return client;
  }

  async create(id?: string): Promise<SessionSummary> {
    const { driver, ledger } = this.trial;
    return ledger.summary(await this.host.create({ ...driver.createOptions, ...(id && { id }) }));
  }

  async list(): Promise<SessionSummary[]> {
    const all = (await this.host.list()).map((summary) => this.trial.ledger.summary(summary));
    assert(new Set(all.map(({ id }) => id)).size === all.length, 'A session is listed twice.');
    return all;
  }

  async summary({ id }: SessionRef): Promise<SessionSummary | undefined> {
    return (await this.list()).find((summary) => summary.id === id);
  }

  /** Such a Host has no news until it is probed. */
  async #poll(everyMs: number): Promise<void> {
    const { signal } = this.link;
    try {
      for (;;) await sleep(realRuntime, everyMs, signal).then(() => this.host.probe());
    } catch (error) {
      if (!signal.aborted) this.#onClosed(error as Error);
    }
  }

  #onClosed(error: Error): void {
    assert(!this.link.signal.aborted, '`closed` was called after the connection was aborted.');
    assert(this.mayClose, `The connection ended by itself: ${String(error)}`);
    assert(error instanceof Error, '`closed` must be given an Error.');
    this.closedBy = error;
    // As the engine does.
    queueMicrotask(() => this.link.abort());
  }

  async #onEvent(event: ListEvent): Promise<void> {
    assert(!this.link.signal.aborted, 'A list event came after the connection was aborted.');
    this.trial.ledger.value(event);
    if (event.type === 'added') this.trial.ledger.summary(event.summary);
    this.#journal.record(event);
    this.#apply(event);
    if (event.type !== 'break' || !this.host) return;
    await this.#pull().catch((error: unknown) => {
      if (!this.mayClose && !this.link.signal.aborted) throw error;
    });
  }

  #pull(): Promise<void> {
    return this.#journal.read(
      () => this.list(),
      (all, events) => {
        // A later pull has superseded this one.
        if (events.some(({ type }) => type === 'break')) return;
        this.listed.clear();
        for (const summary of all) this.listed.set(summary.id, summary);
        for (const event of events) this.#apply(event);
      },
    );
  }

  #apply(event: ListEvent): void {
    if (event.type === 'added') this.listed.set(event.summary.id, event.summary);
    if (event.type === 'removed' || event.type === 'deleted') this.listed.delete(event.id);
    if (event.type === 'projection' && event.name === 'title' && typeof event.value === 'string') {
      this.#apply({ type: 'status', id: event.id, title: event.value });
    }
    if (event.type === 'status') {
      const { type: _, ...changed } = event;
      const known = this.listed.get(event.id);
      const running = event.running ?? known?.running ?? false;
      if (known) this.listed.set(event.id, { ...known, ...changed, running });
    }
  }
}
