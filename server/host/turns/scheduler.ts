import { ignore, onAbort } from '../../../src/shared/async.ts';
import type { Json } from '../../../src/shared/model.ts';
import { deadline, realRuntime } from '../../../src/shared/runtime.ts';
import { logging, type NodeContext } from '../context.ts';
import type { Broadcaster } from '../broadcaster.ts';
import type { Hint, Hints } from '../hints.ts';
import { Loop } from '../loop.ts';
import { unattended, type Unattended } from '../records/leases.ts';
import { sessionKeyOf, type AgentState, type SessionKey } from '../records/sessions.ts';
import { Committer } from './committer.ts';
import { Heartbeat } from './heartbeat.ts';
import { HeldSession, type Holder } from './held-session.ts';
import { TurnReports } from './reports.ts';
import { SHUT_DOWN, UNSAVED } from './turn.ts';

/** At shutdown, how long aborted agents get to end, and then the store to take their last words. */
const LAST_WORDS_MS = 2000;

/** Finds the sessions that need a node, and keeps those that this node holds. */
export class Scheduler implements Holder {
  readonly context: NodeContext;
  readonly broadcaster: Broadcaster;
  readonly committer: Committer;
  readonly heartbeat: Heartbeat;
  readonly reports: TurnReports;
  readonly #hints: Hints;
  readonly #held = new Map<number, HeldSession>();
  readonly #sweeps: Loop;
  /** Whose waiting sessions to look for. Undefined stands for everyone. */
  readonly #toSweep = new Set<string | undefined>();
  /** The users whose sessions are being taken up, and whether to look again afterwards. */
  readonly #takingUp = new Map<string, boolean>();
  #stage: 'new' | 'working' | 'draining' = 'new';

  constructor(context: NodeContext, broadcaster: Broadcaster, hints: Hints) {
    this.context = context;
    this.broadcaster = broadcaster;
    this.#hints = hints;
    this.committer = new Committer(context, broadcaster);
    this.reports = new TurnReports(context);
    this.heartbeat = new Heartbeat(context, (lapse) => this.#renewed(lapse));
    this.#sweeps = new Loop(() => this.#sweep(), logging(context, 'looking for prompts failed'));
  }

  get working(): boolean {
    return this.#stage === 'working';
  }

  /** Takes up what waits in the store, now and from now on. Until then, this node runs no turns. */
  start(): void {
    if (this.#stage !== 'new') return;
    this.#stage = 'working';
    // Only now, or a script that ends without `close` would be missed by the other nodes.
    const timer = setInterval(() => this.#tick(), this.context.leaseMs / 3).unref();
    onAbort(this.context.signal, () => clearInterval(timer));
    void this.heartbeat.renew();
    this.sweep();
  }

  /** The session has a prompt to run. Resolves when that has its row, or cannot have one yet. */
  async run(session: SessionKey): Promise<void> {
    if (this.working) await this.attend(session).advance();
    else this.#hints.tell(['waiting']);
  }

  /** The session's `HeldSession`, which has no lease until it has advanced. */
  attend(session: SessionKey, state?: AgentState): HeldSession {
    const held = this.#held.get(session.num) ?? new HeldSession(this, sessionKeyOf(session));
    held.writer.agentState ??= state;
    this.#held.set(session.num, held);
    return held;
  }

  dropped({ session }: HeldSession): void {
    this.#held.delete(session.num);
  }

  sweep(user?: string): void {
    if (!this.working) return;
    this.#toSweep.add(user);
    this.#sweeps.wake();
  }

  /** Tells the node that holds a session, whichever it is, that a prompt, a stop or an answer is stored. */
  alert({ num }: SessionKey): void {
    const held = this.#held.get(num);
    if (!held?.leased) this.#hints.tell(['orders', num]);
    held?.checkOrders();
  }

  hear(hint: Hint): void {
    if (hint[0] === 'missed') {
      for (const held of this.#held.values()) lookAgain(held);
    } else if (hint[0] === 'waiting') {
      this.sweep();
    } else if (hint[0] === 'orders') {
      const held = this.#held.get(hint[1]);
      if (held) lookAgain(held);
    } else if (hint[0] === 'deleted') {
      this.forget(hint[1]);
    }
  }

  /** The session is deleted. */
  forget(num: number, memory?: Json): void {
    this.#held.get(num)?.lose();
    this.context.runner.forget?.(String(num), memory);
  }

  /** Lets running turns end, for up to `drainMs`. Queued prompts stay for the next node. */
  async drain(drainMs: number): Promise<void> {
    this.#stage = 'draining';
    const held = (): HeldSession[] => [...this.#held.values()];
    const turnsEnded = (): Promise<void>[] => held().flatMap(({ turn }) => turn?.ended ?? []);
    // A claim that is under way may yet start a turn.
    await atMost(
      LAST_WORDS_MS,
      held().map((session) => session.advance()),
    );
    await atMost(drainMs, turnsEnded());
    for (const { turn } of held()) turn?.abort(SHUT_DOWN);
    await atMost(LAST_WORDS_MS, turnsEnded());
    const { runner, onError } = this.context;
    await runner.close?.().catch((error) => onError(error, 'closing the agent failed'));
    for (const session of held()) {
      session.turn?.abandon();
      session.writer.endRows();
      session.writer.endAsks();
      void session.advance();
    }
    await atMost(
      LAST_WORDS_MS,
      held().map(({ over }) => over.promise),
    );
    for (const session of held()) session.lose();
    this.#hints.tell(['waiting']);
    await atMost(Math.max(LAST_WORDS_MS, drainMs), [...this.reports.pending]);
  }

  #tick(): void {
    if (!this.heartbeat.fresh) for (const { turn } of this.#held.values()) turn?.abort(UNSAVED);
    void this.heartbeat.renew();
  }

  #renewed(lapse: boolean): void {
    this.#hints.tell();
    if (lapse) {
      // A node that has died or stalled may have committed what it never told of.
      this.#hints.tell(['missed']);
      this.broadcaster.hear(['missed']);
      this.hear(['missed']);
    }
    for (const held of this.#held.values()) if (held.state.is === 'wanted') void held.advance();
    this.sweep();
  }

  async #sweep(): Promise<void> {
    for (const user of this.#toSweep) {
      this.#toSweep.delete(user);
      if (!this.working) continue;
      // The sweep does not find these sessions, because this node still holds them for a request or
      // an open row.
      for (const held of this.#held.values()) {
        const { owner } = held.session;
        if (held.lastClaim === 'crowded' && owner === (user ?? owner)) void held.advance();
      }
      // If this fails, the sweep at the next heartbeat makes up for it.
      const byOwner = new Map<string, Unattended[]>();
      for (const session of await this.context.db.read((tx) => unattended(tx, user))) {
        if (!byOwner.get(session.owner)?.push(session)) byOwner.set(session.owner, [session]);
      }
      // One user's claims may wait behind their other writes, so nobody else waits for them.
      for (const [owner, sessions] of byOwner) void this.#takeUp(owner, sessions);
    }
  }

  async #takeUp(user: string, sessions: readonly Unattended[]): Promise<void> {
    const busy = this.#takingUp.has(user);
    this.#takingUp.set(user, busy);
    if (busy) return;
    let crowded = false;
    for (const session of sessions) {
      if (!this.working || this.#held.has(session.num)) continue;
      if (crowded && !session.abandoned) continue;
      if ((await this.attend(session).advance()) === 'crowded') crowded = true;
    }
    if (this.#takingUp.get(user)) this.sweep(user);
    this.#takingUp.delete(user);
  }
}

function lookAgain(held: HeldSession): void {
  held.checkOrders();
  void held.advance();
}

/** Running out of time is no failure: it leads to the next, harder step of a shutdown. */
async function atMost(limitMs: number, work: Promise<unknown>[]): Promise<void> {
  await deadline(realRuntime, Promise.all(work), Math.min(limitMs, 2 ** 30), '').catch(ignore);
}
