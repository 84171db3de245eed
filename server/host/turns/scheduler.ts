import { ignore, onAbort } from '../../../src/shared/async.ts';
import { deadline, realRuntime } from '../../../src/shared/runtime.ts';
import { logging, type NodeContext } from '../context.ts';
import type { Broadcaster } from '../broadcaster.ts';
import type { Hint, Hints } from '../hints.ts';
import { Loop } from '../loop.ts';
import { unattended } from '../records/leases.ts';
import { sessionKeyOf, type AgentState, type SessionKey } from '../records/sessions.ts';
import { Committer } from './committer.ts';
import { Heartbeat } from './heartbeat.ts';
import { HeldSession, type Holder } from './held-session.ts';
import { SHUT_DOWN, UNSAVED } from './turn.ts';

/** At shutdown, how long aborted agents get to end, and then the store to take their last words. */
const LAST_WORDS_MS = 2000;

/** Finds the sessions that need a node, and keeps those that this node holds. */
export class Scheduler implements Holder {
  readonly context: NodeContext;
  readonly broadcaster: Broadcaster;
  readonly committer: Committer;
  readonly heartbeat: Heartbeat;
  draining = false;
  readonly #hints: Hints;
  readonly #held = new Map<number, HeldSession>();
  readonly #sweeps: Loop;
  /** Whose waiting sessions to look for. Undefined stands for everyone. */
  readonly #toSweep = new Set<string | undefined>();
  #started = false;

  constructor(context: NodeContext, broadcaster: Broadcaster, hints: Hints) {
    this.context = context;
    this.broadcaster = broadcaster;
    this.#hints = hints;
    this.committer = new Committer(context, broadcaster);
    this.heartbeat = new Heartbeat(context, (lapse) => this.#renewed(lapse));
    this.#sweeps = new Loop(() => this.#sweep(), logging(context, 'looking for prompts failed'));
    const timer = setInterval(() => this.#tick(), context.leaseMs / 3).unref();
    onAbort(context.signal, () => clearInterval(timer));
  }

  /** Takes up what waits in the store, now and from now on. */
  start(): void {
    if (this.#started) return;
    this.#started = true;
    this.sweep();
  }

  attend(session: SessionKey, state?: AgentState): HeldSession {
    const held = this.#held.get(session.num) ?? new HeldSession(this, sessionKeyOf(session));
    held.state ??= state;
    this.#held.set(session.num, held);
    return held;
  }

  dropped({ session }: HeldSession): void {
    this.#held.delete(session.num);
  }

  sweep(user?: string): void {
    this.#toSweep.add(user);
    if (this.#started) this.#sweeps.wake();
  }

  /** Tells the node that holds a session, whichever it is, that a prompt, a stop or an answer is stored. */
  alert({ num }: SessionKey): void {
    const held = this.#held.get(num);
    if (held?.standing !== 'held') this.#hints.tell(['orders', num]);
    held?.checkOrders();
  }

  hear(hint: Hint): void {
    if (hint[0] === 'missed') {
      for (const held of this.#held.values()) attend(held);
    } else if (hint[0] === 'waiting') {
      this.sweep();
    } else if (hint[0] === 'orders') {
      const held = this.#held.get(hint[1]);
      if (held) attend(held);
    } else if (hint[0] === 'deleted') {
      this.#held.get(hint[1])?.lose();
      this.context.runner.forget?.(String(hint[1]));
    }
  }

  /** Lets running turns end, for up to `drainMs`. Queued prompts stay for the next node. */
  async drain(drainMs: number): Promise<void> {
    this.draining = true;
    const held = (): HeldSession[] => [...this.#held.values()];
    const turnsEnded = (): Promise<void>[] => held().flatMap(({ turn }) => turn?.ended ?? []);
    // A claim that is under way may yet start a turn.
    await atMost(
      LAST_WORDS_MS,
      held().map((session) => session.wake()),
    );
    await atMost(drainMs, turnsEnded());
    for (const { turn } of held()) turn?.abort(SHUT_DOWN);
    await atMost(LAST_WORDS_MS, turnsEnded());
    const { runner, onError } = this.context;
    await runner.close?.().catch((error) => onError(error, 'closing the agent failed'));
    for (const session of held()) {
      session.turn?.abandon();
      session.cutOff();
      void session.wake();
    }
    await atMost(
      LAST_WORDS_MS,
      held().map(({ over }) => over.promise),
    );
    for (const session of held()) session.lose();
    this.#hints.tell(['waiting']);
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
    for (const held of this.#held.values()) if (held.standing === 'wanted') void held.wake();
    this.sweep();
  }

  async #sweep(): Promise<void> {
    for (const user of this.#toSweep) {
      this.#toSweep.delete(user);
      if (this.draining) continue;
      // The sweep does not find these sessions, because this node still holds them for a request or
      // an open row.
      for (const held of this.#held.values()) {
        const { owner } = held.session;
        if (held.waitsForRoom && owner === (user ?? owner)) void held.wake();
      }
      const full = new Set<string>();
      // If this fails, the sweep at the next heartbeat makes up for it.
      for (const session of await this.context.db.read((tx) => unattended(tx, user))) {
        if (this.draining || this.#held.has(session.num)) continue;
        if (full.has(session.owner) && !session.abandoned) continue;
        if (await this.attend(session).wake()) full.add(session.owner);
      }
    }
  }
}

function attend(held: HeldSession): void {
  held.checkOrders();
  void held.wake();
}

/** Running out of time is no failure: it leads to the next, harder step of a shutdown. */
async function atMost(limitMs: number, work: Promise<unknown>[]): Promise<void> {
  await deadline(realRuntime, Promise.all(work), Math.min(limitMs, 2 ** 30), '').catch(ignore);
}
