import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { HostRow, PendingRequest, Prompt, Replacement } from '../../../src/shared/model.ts';
import type {
  Delivery,
  Route,
  SessionEvent,
  SessionSummary,
} from '../../../src/worker/connection/contract.ts';
import type { ModelHost } from './host.ts';
import { Log } from './log.ts';

/** A prompt that the Host has taken. It counts as run from the moment that it is stored. */
interface Taken {
  readonly prompt: Prompt;
  readonly route: string;
  delivery: Delivery;
  row?: HostRow;
  withdrawn?: boolean;
}

interface Turn {
  readonly promptKey: string;
  replyId?: string;
}

/** One session on the model Host: its summary, its prompts and its agent. */
export class ModelSession {
  readonly id: string;
  readonly log: Log;
  readonly followers = new Set<(event: SessionEvent) => void>();
  summary: SessionSummary;
  requests: PendingRequest[] = [];
  deleted = false;
  everNotBlank = false;
  /** The log's token when the summary last changed. A later change shows in no list. */
  announced = '';

  readonly #host: ModelHost;
  #taken: Taken[] = [];
  #turns: Turn[] = [];
  #updates = 0;

  constructor(host: ModelHost, id: string) {
    this.#host = host;
    this.id = id;
    this.log = new Log(host.name + id, host.traits, (event) => this.emit(event));
    this.summary = {
      id,
      title: `${host.name}0`,
      blank: true,
      running: false,
      needsAnswer: false,
      updatedAt: host.stamp(),
    };
  }

  get busy(): boolean {
    return (
      this.#turns.length > 0 ||
      this.#taken.some(({ delivery, withdrawn }) => delivery !== 'stored' && !withdrawn)
    );
  }

  emit(event: SessionEvent): void {
    for (const follower of this.followers) follower(event);
  }

  /** The title counts the changes, so that a stale summary shows. */
  update(change: Partial<SessionSummary>): void {
    const title = `${this.#host.name}${++this.#updates}`;
    const fields = { title, ...change, updatedAt: this.#host.stamp() };
    this.announced = this.log.token;
    this.summary = { ...this.summary, ...fields };
    this.everNotBlank ||= !this.summary.blank;
    if (!this.deleted) this.#host.announce({ type: 'status', id: this.id, ...fields });
  }

  send(prompt: Prompt, route: Route): Delivery {
    const { sim, traits } = this.#host;
    if (sim.strikes(traits.refusedPrompts)) {
      throw new ThroughlineError(sim.random.pick(['busy', 'busy', 'rejected']), 'Not now.');
    }
    const twin = this.#taken.find((old) => old.prompt.id === prompt.id && old.route === route.name);
    if (twin?.withdrawn && route.deduplicates) throw new ThroughlineError('rejected', 'Withdrawn.');
    if (twin && route.deduplicates) return twin.delivery;

    if (prompt.replaces) this.#dropFrom(prompt, prompt.replaces);

    const delivery = route.name === 'route1' ? 'queued' : 'accepted';
    const taken: Taken = { prompt, route: route.name, delivery };
    this.#taken.push(taken);
    this.#host.prompts.taken(prompt, this.#host);
    if (delivery === 'queued') this.#later(400, () => this.#dequeue(taken));
    else this.#accept(taken);
    return taken.delivery;
  }

  /** It searches the history, so it does not find a prompt whose row was deleted. */
  lookup({ id }: Prompt): Delivery | undefined {
    const exists = (rowId?: string): boolean => this.log.rows.some((row) => row.id === rowId);
    return this.#taken.find(
      ({ prompt, delivery, row, withdrawn }) =>
        prompt.id === id && !withdrawn && (delivery !== 'stored' || exists(row?.id)),
    )?.delivery;
  }

  /** It is remembered, so that a repeated send does not bring it back. */
  withdraw({ id }: Prompt): boolean {
    const taken = this.#taken.find(
      ({ prompt, delivery }) => prompt.id === id && delivery === 'queued',
    );
    if (taken) taken.withdrawn = true;
    return taken !== undefined;
  }

  ask(): void {
    const id = this.#host.name + this.#host.sim.uuid();
    const request = { type: 'permission' as const, id, title: 'May I?', options: [] };
    this.requests = [...this.requests, request];
    this.emit({ type: 'request', request });
    this.update({ needsAnswer: true });
  }

  answer(requestId: string): void {
    if (!this.requests.some(({ id }) => id === requestId)) {
      throw new ThroughlineError('not-pending', 'That was answered already.');
    }
    this.requests = this.requests.filter(({ id }) => id !== requestId);
    this.emit({ type: 'request-closed', id: requestId });
    this.update({ needsAnswer: this.requests.length > 0 });
  }

  /** Ends the oldest turn, and returns the key of its prompt. */
  stop(seen: string | undefined): string | undefined {
    const [turn] = this.#turns;
    if (!turn || (seen !== undefined && turn.promptKey > seen)) return undefined;
    this.#end(turn);
    return turn.promptKey;
  }

  /** A turn that was asked for on another device. It writes `rows` rows before its reply. */
  work(rows: number): void {
    const { key } = this.log.append({ role: 'user' });
    this.#begin(key, rows);
  }

  /** Loses what was not stored, and up to `rows` of the agent's newest rows. */
  crash(rows: number): void {
    const { log } = this;
    this.followers.clear();
    for (const { delivery, row } of this.#taken) if (delivery !== 'stored') log.remove(row?.id);
    this.#taken = this.#taken.filter(({ delivery }) => delivery === 'stored');
    const durable = log.rows.findLastIndex((row) => row.promptId) + 1;
    log.truncate(Math.max(durable, log.rows.length - rows));
    for (const row of log.rows) if (row.streaming) log.edit(row.id, { streaming: false });
    this.requests = [];
    this.#turns = [];
    this.update({ running: false, needsAnswer: false, blank: log.rows.length === 0 });
  }

  #dropFrom(prompt: Prompt, { rowId, seen }: Replacement): void {
    const { rows } = this.log;
    const index = rows.findIndex(({ id }) => id === rowId);
    if (index < 0 || rows.at(-1)!.key > seen) {
      throw new ThroughlineError('rejected', 'The conversation has gone on.');
    }
    this.#host.prompts.checkDropped(prompt, rows.slice(index));
    for (const { id } of rows.slice(index)) this.log.remove(id);
  }

  #dequeue(taken: Taken): void {
    if (taken.withdrawn) return;
    const promptId = taken.prompt.id;
    if (!this.#host.sim.strikes(0.1)) return this.#accept(taken);
    this.#taken = this.#taken.filter((other) => other !== taken);
    this.emit({ type: 'delivery', promptId, delivery: 'lost' });
  }

  #accept(taken: Taken): void {
    const { sim, traits } = this.#host;
    const { id: promptId, parts } = taken.prompt;
    const show = (): void => {
      taken.row ??= this.log.append({ role: 'user', parts, promptId });
    };
    const store = (): void => {
      show();
      taken.delivery = 'stored';
      if (traits.provisionalRows) this.emit({ type: 'delivery', promptId, delivery: 'stored' });
      this.#host.prompts.ran(taken.prompt);
      this.#begin(taken.row!.key, 0);
    };
    taken.delivery = 'accepted';
    if (traits.provisionalRows) show();
    if (sim.random.chance(0.4)) store();
    else this.#later(200, store);
  }

  /** The summary stays blank until the turn ends, which is what engagement has to cover. */
  #begin(promptKey: string, rows: number): void {
    const turn: Turn = { promptKey };
    this.#turns.push(turn);
    const next = (usualMs: number, run: () => void): void =>
      this.#later(usualMs, () => this.#turns.includes(turn) && run());
    next(600, () => {
      this.update({ running: true });
      for (let count = 0; count < rows; count++) this.log.append();
      turn.replyId = this.log.append({ streaming: true }).id;
      next(100, () => {
        this.log.edit(turn.replyId);
        next(200, () => this.#end(turn));
      });
    });
  }

  #end(turn: Turn): void {
    this.#turns = this.#turns.filter((other) => other !== turn);
    this.log.edit(turn.replyId, { streaming: false });
    this.update({ running: this.#turns.length > 0, blank: false });
  }

  #later(usualMs: number, run: () => void): void {
    const { process, sim } = this.#host;
    process.post(sim.latency(usualMs), () => this.deleted || run());
  }
}
