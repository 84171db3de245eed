import { onAbort } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import type {
  Adapter,
  ListEvent,
  SessionEvent,
  SessionSummary,
} from '../../../src/worker/connection/contract.ts';
import { Log } from '../host/log.ts';
import { Lane, type Process, type Scheduler } from '../scheduler.ts';

const LATENCY_MS = 150;
const PAGE_ROWS = 4;

export interface MarkedSession {
  summary: SessionSummary;
  readonly log: Log;
  readonly followers: Set<(event: SessionEvent) => void>;
  /** The last row of the turn that ended last. */
  reply?: string;
}

/** One device's way to the Host. */
export interface Network {
  online: boolean;
  /** Each ends one connection. */
  readonly cuts: Set<() => void>;
}

/** A Host that keeps read marks and files, and sends all of a connection's frames in order. */
export class MarkingHost {
  readonly sessions = new Map<string, MarkedSession>();
  readonly #sim: Scheduler;
  readonly #lists = new Set<(event: ListEvent) => void>();
  #clock = 0;

  constructor(sim: Scheduler) {
    this.#sim = sim;
  }

  get busy(): boolean {
    return [...this.sessions.values()].some(({ summary }) => summary.running);
  }

  create(): MarkedSession {
    const id = `s${this.sessions.size}`;
    const followers = new Set<(event: SessionEvent) => void>();
    const log = new Log(id, { versions: true, fragileCursors: false }, (event) =>
      followers.forEach((tell) => tell(event)),
    );
    const session = {
      summary: { id, blank: true, running: false, updatedAt: 0, readUpTo: 0 },
      log,
      followers,
    };
    this.sessions.set(id, session);
    this.update(session, {});
    return session;
  }

  update(session: MarkedSession, change: Partial<SessionSummary>): void {
    session.summary = { ...session.summary, updatedAt: ++this.#clock, ...change };
    for (const tell of this.#lists) tell({ type: 'added', summary: session.summary });
  }

  /** A turn, whose prompt may have a picture. */
  work(session: MarkedSession): void {
    if (!session.summary.running) this.#runTurn(session);
  }

  #runTurn(session: MarkedSession): void {
    const { random, outside } = this.#sim;
    const { log, summary } = session;
    this.#sim.trace?.(`host works in ${summary.id}`);
    const parts = random.chance(0.4) ? [{ type: 'file' as const, ref: this.#sim.uuid() }] : [];
    log.append({ role: 'user', parts });
    this.update(session, { running: true, blank: false });
    const { id } = log.append({ streaming: true });
    outside.post(this.#sim.latency(600), () => {
      log.edit(id, { streaming: false });
      session.reply = id;
      const goesOn = this.#sim.strikes(0.3);
      this.update(session, { running: goesOn, repliedAt: this.#clock + 1 });
      // As with a queued prompt, the list never shows the agent idle.
      if (goesOn) this.#runTurn(session);
    });
  }

  adapterFor(worker: Process, network: Network): Adapter {
    const sim = this.#sim;
    return {
      connect: async (listener, signal) => {
        await new Promise<void>((resolve) => worker.post(sim.latency(LATENCY_MS), resolve));
        if (!network.online || signal.aborted) throw offline();
        const [up, down] = [new Lane(sim.outside), new Lane(worker)];
        let open = true;
        const send = (run: () => void): void =>
          down.post(sim.latency(LATENCY_MS), () => open && run());
        const tell = (event: ListEvent): void => send(() => listener.list(event));
        const close = (): void => {
          open = false;
          this.#lists.delete(tell);
          network.cuts.delete(cut);
        };
        const cut = (): void => {
          close();
          worker.post(0, () => listener.closed(offline()));
        };
        this.#lists.add(tell);
        network.cuts.add(cut);
        worker.onDeath.add(close);
        onAbort(signal, close);
        const call = <T>(serve: () => T): Promise<T> =>
          new Promise((resolve) =>
            up.post(sim.latency(LATENCY_MS), () => {
              const value = serve();
              send(() => resolve(value));
            }),
          );
        const session = (id: string): MarkedSession => this.sessions.get(id)!;
        return {
          probe: () => call(() => {}),
          list: () => call(() => [...this.sessions.values()].map(({ summary }) => summary)),
          follow: ({ id }, hear, following) =>
            call(() => {
              const follower = (event: SessionEvent): void => send(() => hear(event));
              session(id).followers.add(follower);
              onAbort(following, () => session(id).followers.delete(follower));
            }),
          page: ({ id }, { cursor }) => call(() => session(id).log.page(cursor, PAGE_ROWS)),
          requests: () => call(() => []),
          download: (_, { ref }) => call(() => new Blob([ref as string])),
          markRead: ({ id }, upTo) =>
            call(() => {
              const { readUpTo, updatedAt } = session(id).summary;
              if (upTo > readUpTo!) this.update(session(id), { readUpTo: upTo, updatedAt });
            }),
        };
      },
    } as Adapter;
  }
}

function offline(): ThroughlineError {
  return new ThroughlineError('offline', 'The network is down.');
}
