import { randomUUID } from 'node:crypto';
import { abortable, childOf, deferred, onAbort, type Deferred } from '../../../src/shared/async.ts';
import { hasCode, ThroughlineError } from '../../../src/shared/errors.ts';
import type { Answer, PendingRequest } from '../../../src/shared/model.ts';
import { logging, type NodeContext } from '../context.ts';
import type { Broadcaster } from '../broadcaster.ts';
import { Loop } from '../loop.ts';
import type { Write } from '../records/commit.ts';
import { claim, readOrders, type ClaimResult } from '../records/leases.ts';
import type { AgentState, SessionKey } from '../records/sessions.ts';
import type { Committer, Writer } from './committer.ts';
import type { RowDraft } from './draft.ts';
import type { Heartbeat } from './heartbeat.ts';
import { RunningTurn, STOPPED, UNSAVED } from './turn.ts';
import { Unsaved } from './unsaved.ts';

/** What a held session needs of the scheduler. */
export interface Holder {
  readonly context: NodeContext;
  readonly broadcaster: Broadcaster;
  readonly committer: Committer;
  readonly heartbeat: Heartbeat;
  /** Starts no more turns. */
  readonly draining: boolean;
  attend(session: SessionKey, state?: AgentState): HeldSession;
  dropped(held: HeldSession): void;
  /** One of this user's turns has ended, so another may start. */
  sweep(user: string): void;
}

interface Ask {
  readonly signal: AbortSignal;
  close(answer?: Answer): void;
}

/**
 * A session in which this node has something to do. It takes the session's lease, runs its prompts
 * one at a time, gathers what the agent writes, and lets go when nothing is left.
 */
export class HeldSession implements Writer {
  readonly session: SessionKey;
  readonly holder: Holder;
  /** Undefined until the session has been read. */
  state: AgentState | undefined;
  turn: RunningTurn | undefined;
  /** `released` can be held again by a new object. After `lost`, its agent may write no more. */
  standing: 'wanted' | 'held' | 'released' | 'lost' = 'wanted';
  /** Its next prompt waits for another of the user's turns to end. */
  waitsForRoom = false;
  readonly over = deferred();
  readonly #lease = randomUUID();
  readonly #life: AbortController;
  readonly #steps: Loop;
  readonly #orders: Loop;
  readonly #openRows = new Set<RowDraft>();
  readonly #asks = new Map<string, Ask>();
  #unsaved: Unsaved | undefined;
  #saving: Unsaved | undefined;
  #rev: number | undefined;
  #failingSince: number | undefined;
  #claimed: Deferred<boolean> | undefined;
  #inDoubt = false;

  constructor(holder: Holder, session: SessionKey) {
    this.holder = holder;
    this.session = session;
    this.#life = childOf(holder.context.signal);
    const { signal } = this.#life;
    const options = { ...logging(holder.context, `session ${session.id} must wait`), signal };
    this.#steps = new Loop(() => this.#step(), options);
    this.#orders = new Loop(() => this.#obey(), options);
  }

  /**
   * Looks for work. Resolves when a waiting prompt has its row, or cannot have one yet, with whether
   * that is because the user has too many turns running.
   */
  async wake(): Promise<boolean> {
    if (this.turn) return this.turn.begun.then(() => false);
    this.#claimed ??= deferred();
    this.#steps.wake();
    // Once the Host has closed, no step runs that would resolve it.
    return abortable(this.#claimed.promise, this.holder.context.signal).catch(() => false);
  }

  /** Looks for a stop, for answers, and whether the lease has been taken. */
  checkOrders(): void {
    this.#orders.wake();
  }

  /** The changes that go into the next commit. */
  change(): Unsaved {
    const unsaved = (this.#unsaved ??= new Unsaved());
    if (this.standing === 'held') this.holder.committer.add(this);
    else if (this.standing === 'wanted') this.#steps.wake();
    else unsaved.saved.reject(lostError());
    return unsaved;
  }

  /** Resolves once all that was written so far is committed. */
  async saved(): Promise<void> {
    await (this.#unsaved ?? this.#saving)?.saved.promise;
  }

  rowChanged(draft: RowDraft): void {
    const unsaved = this.change();
    unsaved.drafts.add(draft);
    if (!this.turn) unsaved.fields.touch = true;
    if (draft.open) this.#openRows.add(draft);
    else this.#openRows.delete(draft);
  }

  ask(request: PendingRequest, signal: AbortSignal): Promise<Answer | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const close = (answer?: Answer): void => {
        stopListening();
        this.#asks.delete(request.id);
        this.change().requests.set(request.id, undefined);
        resolve(answer);
      };
      const stopListening = onAbort(signal, () => close());
      this.#asks.set(request.id, { signal, close });
      this.change().requests.set(request.id, request);
      this.change().fields.touch = true;
    });
  }

  /** Ends the streaming rows, and withdraws the requests: all, or those that wait on `signal`. */
  cutOff(signal?: AbortSignal): void {
    for (const draft of this.#openRows) {
      draft.cutOff();
      // The row of an agent that was given up on no longer reports its own changes.
      this.rowChanged(draft);
    }
    for (const ask of this.#asks.values()) if (!signal || ask.signal === signal) ask.close();
  }

  /** The session is deleted, or another node has taken it. */
  lose(): void {
    this.#end('lost');
    this.turn?.abandon();
    for (const ask of this.#asks.values()) ask.close();
    for (const unsaved of [this.#saving, this.#unsaved]) unsaved?.saved.reject(lostError());
  }

  take(): Write | undefined {
    if (this.standing !== 'held' || !this.#unsaved || this.#saving) return undefined;
    const write = this.#unsaved.toWrite({
      session: this.session,
      lease: this.#lease,
      rev: this.#rev,
    });
    [this.#saving, this.#unsaved] = [this.#unsaved, undefined];
    return write;
  }

  committed(rev: number): void {
    this.#saving?.saved.resolve();
    this.#saving = this.#failingSince = undefined;
    this.#rev = rev;
    if (this.#unsaved) this.holder.committer.add(this);
    else if (!this.turn && !this.#busy) this.#steps.wake();
  }

  fenced(): void {
    this.lose();
  }

  failed(): void {
    if (this.#saving) this.change().inherit(this.#saving);
    this.#saving = this.#rev = undefined;
    this.#failingSince ??= performance.now();
    this.turn?.noteDelay();
    // While commits fail, the agent's output waits in memory. If they fail for longer than a lease,
    // the turn is stopped, so that the agent does not go on acting with nobody able to see it.
    if (performance.now() - this.#failingSince > this.holder.context.leaseMs) {
      this.turn?.abort(UNSAVED);
    }
  }

  get #busy(): boolean {
    return Boolean(this.#unsaved ?? this.#saving) || this.#openRows.size + this.#asks.size > 0;
  }

  async #step(): Promise<void> {
    const claimed = this.#takeClaimed();
    let full = false;
    try {
      const result = await this.#claim();
      if (this.standing === 'lost') return;
      if (result.outcome !== 'elsewhere') {
        full = this.waitsForRoom = result.full;
        if (result.prompt) {
          const turn = (this.turn = new RunningTurn(this, result.prompt));
          const waiting = [claimed, this.#takeClaimed()];
          void turn.begun.then(() => waiting.forEach((waiter) => waiter?.resolve(false)));
          await turn.run().finally(() => (this.turn = undefined));
          return this.#steps.wake();
        }
      }
      if (this.standing === 'wanted' && !this.#busy && !this.#claimed) this.#end('released');
    } catch (error) {
      if (!hasCode(error, 'gone')) throw error;
      this.lose();
    } finally {
      claimed?.resolve(full);
    }
  }

  #takeClaimed(): Deferred<boolean> | undefined {
    const claimed = this.#claimed;
    this.#claimed = undefined;
    return claimed;
  }

  async #claim(): Promise<ClaimResult> {
    const { session, holder } = this;
    const { db, node, limits } = holder.context;
    const keep = this.#busy;
    // It may be about to let go, so what is written from here on waits for the outcome.
    if (!keep) this.standing = 'wanted';
    const holding = this.standing === 'held';
    const turns = holder.draining ? 0 : limits.runningTurns;
    const request = { session, node, lease: this.#lease, holding, keep, turns };
    const doubted = this.#inDoubt;
    this.#inDoubt = true;
    const result = await db.write((tx) => claim(tx, request));
    this.#inDoubt = false;
    if (doubted || (result.outcome !== 'elsewhere' && result.changed)) {
      holder.broadcaster.transcriptChanged(session);
      holder.broadcaster.summaryChanged(session);
      holder.sweep(session.owner);
    }
    if (result.outcome === 'elsewhere') {
      if (holding) this.lose();
    } else if (this.standing === 'wanted' && result.outcome === 'held') {
      this.standing = 'held';
      const memory = this.#unsaved?.fields.memory;
      this.state = memory === undefined ? result.state : { ...result.state, memory };
      if (this.#unsaved) holder.committer.add(this);
    }
    return result;
  }

  async #obey(): Promise<void> {
    const { turn } = this;
    const orders = await this.holder.context.db.read((tx) => readOrders(tx, this.session.num));
    // A missing lease means a loss only if the same turn ran throughout the read. Between turns,
    // this node may have released it.
    if (turn && turn === this.turn && orders.lease !== this.#lease) return this.lose();
    if (orders.stop === this.turn?.promptId) this.turn?.abort(STOPPED);
    for (const { id, answer } of orders.answers) this.#asks.get(id)?.close(answer);
  }

  #end(standing: 'released' | 'lost'): void {
    if (this.standing === 'lost' || this.standing === 'released') return;
    this.standing = standing;
    this.#life.abort();
    this.#claimed?.resolve(false);
    this.over.resolve();
    this.holder.dropped(this);
  }
}

function lostError(): ThroughlineError {
  return new ThroughlineError('gone', 'This server no longer holds the session.');
}
