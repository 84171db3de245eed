import { onAbort } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import type {
  Adapter,
  Credentials,
  HostConnection,
  HostListener,
  ListEvent,
  SessionEvent,
} from '../../../src/worker/connection/contract.ts';
import type { WorkerProcess } from '../browser/browser.ts';
import { Reported } from '../checks/rows.ts';
import type { Witness } from '../checks/witness.ts';
import { Lane, type Process } from '../scheduler.ts';
import type { World } from '../world.ts';
import type { ModelHost } from './host.ts';
import { showRow, showRows } from './log.ts';

const LATENCY_MS = 20;
/** Less than the engine's limit on a call, so that it never gives up on a reply that then counts. */
const HEEDED_MS = 55_000;

export function modelAdapter(
  world: World,
  worker: WorkerProcess,
  credentials: Credentials,
): Adapter {
  const { sim, traits } = world;
  return {
    clientSessionIds: traits.clientSessionIds,
    provisionalRows: traits.provisionalRows,
    async connect(listener, signal) {
      const token = await credentials();
      await new Promise<void>((resolve) => worker.post(sim.latency(LATENCY_MS), resolve));
      const { host } = world;
      const admitted = token === world.token || (token === undefined && traits.backgroundSync);
      if (sim.now < host.downUntil || !admitted) world.hostFailures++;
      if (signal.aborted || sim.now < host.downUntil) throw offline();
      if (!admitted) throw new ThroughlineError('needs-auth', 'The token has expired.');
      sim.trace?.(`${worker.name} connects to ${host.name}`);
      return new Wire(world, worker, worker.witnesses.reached(host), listener, signal).connection();
    },
  };
}

/** One connection: the adapter's end, the network, and the faults between them. */
export class Wire {
  readonly #world: World;
  readonly #host: ModelHost;
  readonly #process: Process;
  readonly #witness: Witness;
  readonly #listener: HostListener;
  readonly #lane: Lane;
  readonly #requests: Lane | Process;
  readonly #unfollows = new Set<() => void>();
  /** Whether the Host still sends on it. */
  #open = true;
  /** Whether the adapter knows that it has ended. */
  #ended = false;
  #losingList = false;

  constructor(
    world: World,
    process: Process,
    witness: Witness,
    listener: HostListener,
    signal: AbortSignal,
  ) {
    const { host } = world;
    this.#world = world;
    this.#host = host;
    this.#process = process;
    this.#witness = witness;
    this.#listener = listener;
    this.#lane = new Lane(process);
    this.#requests = host.traits.keepsOrder ? new Lane(host.sim.outside) : host.sim.outside;
    host.wires.add(this);
    witness.listBroke();
    process.onDeath.add(() => this.silence());
    onAbort(signal, () => {
      world.hostFailures++;
      this.#ended = true;
      this.silence();
    });
  }

  /** Nothing more is sent on it, and nobody is told. */
  silence(): void {
    this.#open = false;
    this.#host.wires.delete(this);
    for (const unfollow of this.#unfollows) unfollow();
  }

  /** The close may overtake what is in flight. */
  cut(): void {
    this.silence();
    this.#process.post(this.#host.sim.latency(LATENCY_MS), () => {
      if (this.#ended) return;
      this.#ended = true;
      this.#host.sim.trace?.(`${this.#process.name} is disconnected`);
      this.#listener.closed(offline());
    });
  }

  announce(event: ListEvent): void {
    const { sim, traits } = this.#host;
    if (this.#losingList) return;
    if (event.type !== 'break' && sim.strikes(traits.lostFrames)) {
      this.#losingList = true;
      return sim.outside.post(sim.latency(200), () => {
        this.#losingList = false;
        this.announce({ type: 'break' });
      });
    }
    this.#down(this.#lane, () => {
      sim.trace?.(`${this.#process.name} hears ${JSON.stringify(event)}`);
      this.#witness.heardOfList(event);
      this.#listener.list(event);
    });
  }

  connection(): HostConnection {
    const host = this.#host;
    const witness = this.#witness;
    const { sim, traits } = host;
    const lookup: HostConnection['lookup'] = ({ id }, prompt) =>
      this.#call(id, `lookup ${prompt.id}`, () => host.session(id).lookup(prompt));
    // A page's size is a wish, but a side that is asked for gets at least one row.
    const granted = (wish: number): number => Math.min(wish, traits.pageRows);
    const pageAt: HostConnection['pageAt'] = ({ id }, { key, before, after }) => {
      const reported = witness.follows.get(id)!;
      return this.#call(
        id,
        `page at ${key}, ${before} before and ${after} after`,
        () => host.session(id).log.pageAt(key, granted(before), granted(after)),
        (page) => reported.pageAt(page),
      );
    };
    const changes: HostConnection['changes'] = ({ id }, { since }) => {
      const reported = witness.follows.get(id)!;
      return this.#call(
        id,
        `changes since ${since}`,
        () => host.session(id).log.changes(sim.strikes(0.1) ? undefined : since, traits.pageRows),
        (answer) => reported.changes(answer),
      );
    };
    return {
      identity: traits.identities > 0 ? `identity of ${host.name}` : undefined,
      identify: () => {
        const { name } = this.#world.host;
        return this.#call('', 'identify', () => `identity of ${name}`);
      },
      keepsOrder: traits.keepsOrder,
      ...(traits.operations && this.#operations()),
      probe: () => this.#call('', '', () => {}),
      list: () => this.#call('', 'list', () => host.listed.map(({ summary }) => summary)),
      create: ({ id }) => this.#call('', `create ${id ?? ''}`, () => host.create(id).summary),
      follow: ({ id }, listener, signal) => this.#follow(id, listener, signal),
      page: ({ id }, { cursor }) => {
        const reported = witness.follows.get(id)!;
        return this.#call(
          id,
          `page ${cursor ?? 'latest'}`,
          () => host.session(id).log.page(cursor, traits.pageRows),
          (page) => reported.page(page),
        );
      },
      pageAt: traits.paging === 'cursor' ? undefined : pageAt,
      changes: traits.paging === 'changes' ? changes : undefined,
      route: () => {
        const index = sim.random.int(0, traits.deduplicates.length - 1);
        return { name: `route${index}`, deduplicates: traits.deduplicates[index] };
      },
      send: ({ id }, prompt, route, files) => {
        host.prompts.leaves(prompt, host, files);
        host.prompts.checkCookie(prompt, this.#world.cookies.lastIndexOf(host));
        return this.#call(
          id,
          `send ${prompt.id} on ${route.name}`,
          () => host.session(id).send(prompt, route),
          () => witness.engage(id),
        );
      },
      lookup: traits.lookup ? lookup : undefined,
      stop: ({ id }, seen) => {
        witness.checkStop(id);
        return this.#call(id, `stop what began by ${seen}`, () => {
          const ended = host.session(id).stop(traits.checkedStop ? seen : undefined);
          if (traits.checkedStop) host.prompts.checkStop(id, ended);
        });
      },
      requests: ({ id }) => this.#call(id, '', () => host.session(id).requests),
      answer: ({ id }, request) => this.#call(id, 'answer', () => host.session(id).answer(request)),
    };
  }

  #operations(): Partial<HostConnection> {
    const host = this.#host;
    const { sim, traits } = host;
    const errand = (id: string, title: string | undefined, act: () => void): Promise<void> => {
      const errands = host.errands.leaves(host, id, title);
      const reply = this.#call(id, title ? `rename to ${title}` : 'delete', () => {
        if (sim.strikes(traits.refusedPrompts)) throw new ThroughlineError('rejected', 'Not that.');
        act();
        for (const each of errands) each.done = true;
      });
      reply.catch((error) => host.errands.failed(errands[0], error.code));
      return reply;
    };
    const upload: HostConnection['upload'] = ({ id }, file, data, { progress }) => {
      progress(data.size / 2);
      return this.#call(id, `upload ${file.name}`, () => `${host.name} has ${data.size} bytes`);
    };
    return {
      takesFiles: true,
      replaces: true,
      upload: traits.operations === 'upload' ? upload : undefined,
      withdraw: ({ id }, prompt) =>
        this.#call(id, `withdraw ${prompt.id}`, () => host.session(id).withdraw(prompt)),
      rename: ({ id }, title) => errand(id, title, () => host.session(id).update({ title })),
      delete: ({ id }) => errand(id, undefined, () => host.delete(host.session(id))),
    };
  }

  #follow(id: string, listener: (event: SessionEvent) => void, signal: AbortSignal): Promise<void> {
    const { sim, traits } = this.#host;
    const lane = traits.overtaking ? new Lane(this.#process) : this.#lane;
    const reported = new Reported();
    this.#witness.follows.set(id, reported);
    const deliver = (event: SessionEvent): void =>
      this.#down(lane, () => {
        if (signal.aborted) return;
        sim.trace?.(`${this.#process.name} hears ${id} ${showEvent(event)}`);
        if (event.type === 'upsert' || event.type === 'remove') reported.event(event);
        listener(event);
      });

    return this.#call(id, 'follow', () => {
      const { followers, log } = this.#host.session(id);
      if (signal.aborted || !this.#open) return;
      const unfollow = (): void => void followers.delete(follower);
      let vouches = traits.paging === 'changes';
      const follower = (event: SessionEvent): void => {
        if (!sim.strikes(traits.lostFrames)) {
          deliver(event);
          if (vouches && sim.random.chance(0.3)) deliver({ type: 'token', token: log.token });
          return;
        }
        vouches = false;
        sim.trace?.(`${this.#process.name} misses ${id} ${showEvent(event)}`);
        if (!traits.lateBreaks) unfollow();
        else if (event.type === 'upsert') log.elusive.add(event.row.id);
        sim.outside.post(sim.latency(200), () => deliver({ type: 'break' }));
      };
      if (vouches && sim.random.chance(0.2)) deliver({ type: 'token', token: log.token });
      followers.add(follower);
      this.#unfollows.add(unfollow);
      onAbort(signal, unfollow);
    });
  }

  /** Requests keep no order unless the Host does, and one that has left may land after its connection has died. */
  #call<T>(
    sessionId: string,
    what: string,
    serve: () => T,
    onReply?: (value: T) => void,
  ): Promise<T> {
    const host = this.#host;
    const { sim, traits } = host;
    const { name } = this.#process;
    const startedAt = sim.now;
    const label = what && `${sessionId} ${what}`.trim();
    if (sessionId) host.asked.push(sessionId);
    return new Promise((resolve, reject) => {
      const reply = (run: () => void): void =>
        this.#down(traits.overtaking ? this.#process : this.#lane, run);
      const fail = (error: ThroughlineError): void =>
        reply(() => {
          this.#world.hostFailures++;
          sim.trace?.(`${name} ${label} fails: ${error.code}`);
          reject(error);
        });

      host.inbound++;
      this.#requests.post(sim.latency(LATENCY_MS), () => {
        host.inbound--;
        if (!this.#open && (sim.now < host.downUntil || sim.random.chance(0.4))) return;
        if (sim.strikes(traits.failedCalls / 2)) return fail(hostError());
        let value: T;
        try {
          value = serve();
        } catch (error) {
          if (!(error instanceof ThroughlineError)) throw error;
          return fail(error);
        }
        if (label) sim.trace?.(`host serves ${name} ${label}: ${showReply(value)}`);
        if (sim.strikes(traits.failedCalls / 2)) {
          sim.trace?.(`the reply to ${name} ${label} is lost`);
          if (sim.random.chance(0.5)) return this.cut();
          this.#world.hostFailures++;
          return sim.random.chance(0.95) ? fail(hostError()) : undefined;
        }
        reply(() => {
          if (label) sim.trace?.(`${name} has the reply to ${label}`);
          if (sim.now - startedAt < HEEDED_MS) onReply?.(value);
          resolve(value);
        });
      });
    });
  }

  #down(via: Lane | Process, run: () => void): void {
    if (this.#open) via.post(this.#host.sim.latency(LATENCY_MS), () => this.#ended || run());
  }
}

function offline(): ThroughlineError {
  return new ThroughlineError('offline', 'The network is down.');
}

function hostError(): ThroughlineError {
  return new ThroughlineError('host-error', 'The Host failed.');
}

function showEvent(event: SessionEvent): string {
  return event.type === 'upsert' ? `upsert ${showRow(event.row)}` : JSON.stringify(event);
}

function showReply(value: any): string {
  if (value?.rows)
    return `${showRows(value.rows)} ${JSON.stringify({ ...value, rows: undefined })}`;
  return JSON.stringify(value) ?? 'nothing';
}
