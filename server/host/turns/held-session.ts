// A session in which this node has something to do. Each arrow but the last is one `#claim`.
//
//                 something to write              a prompt to run
//     wanted ───────────────────────▶ held ◀──────────────────────▶ running
//       │    ◀───────────────────────            its turn is over
//       │       all is committed
//       ▼ nothing to do
//    released                 any state ──▶ lost: deleted, or taken by another node
//
// `wanted` has no lease, so what is written waits. A released session is held again by a new object.
// After `lost`, its agent may write no more.

import { randomUUID } from 'node:crypto';
import { abortable, childOf, deferred, type Deferred } from '../../../src/shared/async.ts';
import { hasCode, ThroughlineError } from '../../../src/shared/errors.ts';
import { logging, type NodeContext } from '../context.ts';
import type { Broadcaster } from '../broadcaster.ts';
import { Loop } from '../loop.ts';
import type { Write } from '../records/commit.ts';
import { claim, readOrders, type ClaimResult } from '../records/leases.ts';
import type { TakenPrompt } from '../records/prompts.ts';
import type { AgentState, SessionKey } from '../records/sessions.ts';
import type { Share } from '../users.ts';
import { AgentSession, type SessionAccess } from './agent-session.ts';
import type { Committable, Committer } from './committer.ts';
import type { Heartbeat } from './heartbeat.ts';
import type { TurnReports } from './reports.ts';
import { SessionWriter } from './session-writer.ts';
import { RunningTurn, STOPPED, UNSAVED } from './turn.ts';
import type { Unsaved } from './unsaved.ts';

/** What a held session needs of the scheduler. */
export interface Holder {
  readonly context: NodeContext;
  readonly broadcaster: Broadcaster;
  readonly committer: Committer;
  readonly heartbeat: Heartbeat;
  readonly reports: TurnReports;
  /** Whether this node starts turns. */
  readonly working: boolean;
  attend(session: SessionKey, state?: AgentState): HeldSession;
  dropped(held: HeldSession): void;
  /** One of this user's turns has ended, so another may start. */
  sweep(user: string): void;
}

type State =
  | { readonly is: 'wanted' | 'held' | 'released' | 'lost' }
  | { readonly is: 'running'; readonly turn: RunningTurn };

/** `crowded`: a prompt waits for one of the user's other turns to end. `doubtful`: it failed. */
export type ClaimOutcome = 'settled' | 'crowded' | 'doubtful';

/** Takes the session's lease, runs its prompts one at a time, and lets go when nothing is left. */
export class HeldSession implements Committable {
  readonly session: SessionKey;
  readonly writer: SessionWriter;
  readonly over = deferred();
  state: State = { is: 'wanted' };
  lastClaim: ClaimOutcome = 'settled';
  readonly #holder: Holder;
  readonly #lease = randomUUID();
  readonly #life: AbortController;
  readonly #steps: Loop;
  readonly #orders: Loop;
  /** For those who wait for the next step. */
  #nextStep: Deferred<ClaimOutcome> | undefined;
  #failingSince: number | undefined;

  constructor(holder: Holder, session: SessionKey) {
    this.#holder = holder;
    this.session = session;
    this.writer = new SessionWriter(session, (unsaved) => this.#written(unsaved));
    this.#life = childOf(holder.context.signal);
    const { signal } = this.#life;
    const options = { ...logging(holder.context, `session ${session.id} must wait`), signal };
    this.#steps = new Loop(() => this.#step(), options);
    this.#orders = new Loop(() => this.#obey(), options);
  }

  get turn(): RunningTurn | undefined {
    return this.state.is === 'running' ? this.state.turn : undefined;
  }

  get leased(): boolean {
    return this.state.is === 'held' || this.state.is === 'running';
  }

  /**
   * An agent writes through the newest `AgentSession` that it was given. So during a turn it gets the
   * turn's own, or the turn would not know what it wrote.
   */
  get agentSession(): AgentSession {
    return this.turn?.agentSession ?? new AgentSession(this.#access());
  }

  /** Has `#step` look for work. Resolves when a waiting prompt has its row, or cannot have one yet. */
  async advance(): Promise<ClaimOutcome> {
    if (this.turn) return this.turn.shown.then(() => 'settled');
    this.#nextStep ??= deferred();
    this.#steps.wake();
    // Once the Host has closed, no step runs that would resolve it.
    return abortable(this.#nextStep.promise, this.#holder.context.signal).catch(() => 'settled');
  }

  /** Looks for a stop, for answers, and whether the lease has been taken. */
  checkOrders(): void {
    this.#orders.wake();
  }

  /** The session is deleted, or another node has taken it. */
  lose(): void {
    const { turn } = this;
    this.#end('lost');
    turn?.abandon();
    this.writer.giveUp(lostError());
  }

  take(): Write | undefined {
    const write = this.leased ? this.writer.take(this.#lease) : undefined;
    const spoke = write?.rows?.length || write?.pieces?.length || write?.removed?.length;
    // What an agent says between turns is news by itself.
    return write && spoke && !this.turn ? { ...write, touch: true, replied: true } : write;
  }

  committed(rev: number): void {
    this.writer.committed(rev);
    this.#failingSince = undefined;
    if (this.writer.hasUnsaved) this.#holder.committer.add(this);
    else if (!this.turn && !this.writer.busy) this.#steps.wake();
  }

  fenced(): void {
    this.lose();
  }

  failed(): void {
    this.writer.failed();
    this.#failingSince ??= performance.now();
    this.turn?.noteDelay();
    // While commits fail, the agent's output waits in memory. If they fail for longer than a lease,
    // the turn is stopped, so that the agent does not go on acting with nobody able to see it.
    if (performance.now() - this.#failingSince > this.#holder.context.leaseMs) {
      this.turn?.abort(UNSAVED);
    }
  }

  #written(unsaved: Unsaved): void {
    if (this.leased) this.#holder.committer.add(this);
    else if (this.state.is === 'wanted') this.#steps.wake();
    else unsaved.saved.reject(lostError());
  }

  async #step(): Promise<void> {
    const asked = this.#takeNextStep();
    // Taken by the claim that starts a turn, and kept until that is over.
    const history = this.#holder.context.users.histories.share(this.session.owner);
    try {
      const result = await this.#claim(history);
      if (result.outcome !== 'elsewhere' && result.interrupted) {
        await this.#holder.reports.report({ ...result.interrupted, session: this.session });
      }
      if (this.state.is === 'lost') return;
      if (result.outcome !== 'elsewhere' && result.prompt) {
        return await this.#runTurn(result.prompt, [asked, this.#takeNextStep()]);
      }
      const idle = !this.writer.busy && !this.#nextStep;
      if (this.state.is === 'wanted' && idle) this.#end('released');
    } catch (error) {
      if (!hasCode(error, 'gone')) throw error;
      this.lose();
    } finally {
      history.end();
      asked?.resolve(this.lastClaim);
    }
  }

  async #runTurn(
    prompt: TakenPrompt,
    waiting: readonly (Deferred<ClaimOutcome> | undefined)[],
  ): Promise<void> {
    const { heartbeat, reports } = this.#holder;
    const turn = new RunningTurn(this.#access(), heartbeat, prompt);
    this.state = { is: 'running', turn };
    void turn.shown.then(() => waiting.forEach((waiter) => waiter?.resolve('settled')));
    try {
      await turn.run((ended) => reports.report(ended));
    } finally {
      if (this.turn) this.state = { is: 'held' };
    }
    this.#steps.wake();
  }

  #takeNextStep(): Deferred<ClaimOutcome> | undefined {
    const waiting = this.#nextStep;
    this.#nextStep = undefined;
    return waiting;
  }

  async #claim(history: Share): Promise<ClaimResult> {
    await this.#holder.heartbeat.joined();
    const { session, writer } = this;
    const { context, broadcaster, committer } = this.#holder;
    const { users, node, limits } = context;
    const keep = writer.busy;
    // It may be about to let go, so what is written from here on waits for the outcome.
    if (!keep) this.state = { is: 'wanted' };
    const request = { session, node, lease: this.#lease, holding: this.leased, keep, limits };
    const doubted = this.lastClaim === 'doubtful';
    this.lastClaim = 'doubtful';
    const result = await users.write(session.owner, (tx) =>
      claim(tx, { ...request, history, mayRun: this.#holder.working }),
    );
    const here = result.outcome === 'elsewhere' ? undefined : result;
    this.lastClaim = here?.crowded ? 'crowded' : 'settled';
    if (doubted || here?.changed) {
      broadcaster.transcriptChanged(session);
      broadcaster.summaryChanged(session);
    }
    if (doubted || here?.freed) this.#holder.sweep(session.owner);
    if (!here && request.holding) this.lose();
    if (here?.outcome === 'held' && this.state.is === 'wanted') {
      this.state = { is: 'held' };
      writer.adopt(here.state);
      if (writer.hasUnsaved) committer.add(this);
    }
    return result;
  }

  async #obey(): Promise<void> {
    const { turn, session } = this;
    const { users } = this.#holder.context;
    const orders = await users.read(session.owner, (tx) => readOrders(tx, session.num));
    // A missing lease means a loss only if the same turn ran throughout the read. Between turns,
    // this node may have released it.
    if (turn && turn === this.turn && orders.lease !== this.#lease) return this.lose();
    if (orders.stop === this.turn?.promptId) this.turn?.abort(STOPPED);
    for (const { id, answer } of orders.answers) this.writer.answered(id, answer);
  }

  #access(): SessionAccess {
    const { context, broadcaster } = this.#holder;
    let { writer } = this;
    let isNow = (): State['is'] => this.state.is;
    const currentWriter = (): SessionWriter | undefined => {
      if (isNow() === 'released') {
        const again = this.#holder.attend(this.session, writer.agentState);
        [writer, isNow] = [again.writer, () => again.state.is];
      }
      return isNow() === 'lost' ? undefined : writer;
    };
    return { context, broadcaster, writer, currentWriter };
  }

  #end(is: 'released' | 'lost'): void {
    if (this.state.is === 'lost' || this.state.is === 'released') return;
    this.state = { is };
    this.#life.abort();
    this.#nextStep?.resolve('settled');
    this.over.resolve();
    this.#holder.dropped(this);
  }
}

function lostError(): ThroughlineError {
  return new ThroughlineError('gone', 'This server no longer holds the session.');
}
