// A process has one thread, which a user who moves large things without a pause would keep to
// themselves. So while a node has other users, each one's bytes are let through at a rate.

import { performance as loop, type EventLoopUtilization } from 'node:perf_hooks';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { Queue } from '../../src/shared/async.ts';

/** About a third of what one core can check and store. */
const BYTES_PER_MS = 16 * 1024;
/** What may go at once after a rest: more than the largest file. */
const BURST_MS = 2000;
/** Reading and sending take about this part of the time that storing does. */
const READ_COST = 1 / 4;
/** While a user is kept waiting and the thread is still busier than this, their price doubles. */
const BUSY = 0.4;
const SAMPLE_MS = 400;
const MAX_PRICE = 16;
/** How long a user counts as present after their last request or piece. */
const PRESENT_MS = 10_000;

interface Account {
  /** When all that they have moved is paid for. */
  paidAt: number;
  /** Bytes cost more on a slow machine, and some cost more than others. */
  price: number;
  sample?: EventLoopUtilization;
  waiting: number;
  readonly line: Queue;
}

export class Pace {
  readonly #accounts = new Map<string, Account>();
  /** The last user seen, and when they and anyone else were. */
  #seen = { user: '', at: -Infinity, otherAt: -Infinity };
  #tidyAt = 0;

  stored(user: string, bytes: number): void {
    const now = performance.now();
    this.#tidy(now);
    const account = this.#accounts.get(user) ?? {
      paidAt: -Infinity,
      price: 1,
      waiting: 0,
      line: new Queue(),
    };
    this.#accounts.set(user, account);
    const paidAt =
      Math.max(account.paidAt, now - BURST_MS) + (bytes * account.price) / BYTES_PER_MS;
    const alone = this.#isAlone(user, now);
    if (alone) account.price = 1;
    account.paidAt = alone ? Math.min(paidAt, now) : paidAt;
  }

  read(user: string, bytes: number): void {
    this.stored(user, bytes * READ_COST);
  }

  /** What to await before more of this user's work, if it cannot go on at once. */
  wait(user: string): Promise<void> | undefined {
    const now = performance.now();
    const last = this.#seen;
    this.#seen = { user, at: now, otherAt: last.user === user ? last.otherAt : last.at };
    const account = this.#accounts.get(user);
    if (!account || (account.paidAt <= now && account.waiting === 0)) return undefined;
    account.waiting++;
    return account.line.run(async () => {
      // Lets the one before it do its work, and be charged.
      await setImmediate();
      const owedMs = account.paidAt - performance.now();
      if (owedMs > 0) await setTimeout(owedMs);
      account.waiting--;
      reprice(account);
    });
  }

  #isAlone(user: string, now: number): boolean {
    const { user: last, at, otherAt } = this.#seen;
    return now - (last === user ? otherAt : at) > PRESENT_MS;
  }

  #tidy(now: number): void {
    if (now < this.#tidyAt) return;
    this.#tidyAt = now + PRESENT_MS;
    for (const [user, { paidAt, waiting }] of this.#accounts) {
      if (waiting === 0 && paidAt < now - BURST_MS) this.#accounts.delete(user);
    }
  }
}

function reprice(account: Account): void {
  account.sample ??= loop.eventLoopUtilization();
  const { idle, active, utilization } = loop.eventLoopUtilization(account.sample);
  if (idle + active < SAMPLE_MS) return;
  account.sample = loop.eventLoopUtilization();
  const price = utilization > BUSY ? account.price * 2 : account.price * 0.8;
  account.price = Math.max(1, Math.min(MAX_PRICE, price));
}
