// Keeps one user from taking what a node's other users need: its connections to the database, and
// its memory.

import { abortable, deferred } from '../../src/shared/async.ts';
import type { SqlDatabase, SqlTransaction } from '../stores/store.ts';
import type { Limits } from './settings.ts';

/** A user's writes wait for one lock anyway, so a second connection would only be kept idle. */
const WRITES_AT_ONCE = 1;
const READS_AT_ONCE = 2;

type Work<T> = (tx: SqlTransaction) => Promise<T>;

export class Users {
  /** What their running turns have read. */
  readonly histories: Allowance;
  /** What their running turns have written. */
  readonly replies: Budget;
  /** What their sockets have received and not carried out, or have yet to send. */
  readonly connections: Budget;
  readonly #db: SqlDatabase;
  readonly #reads = new Allowance(READS_AT_ONCE);
  readonly #writes = new Allowance(WRITES_AT_ONCE);

  constructor(db: SqlDatabase, limits: Limits) {
    this.#db = db;
    this.histories = new Allowance(limits.turnBytes);
    this.replies = new Budget(limits.replyBytes);
    this.connections = new Budget(limits.connectionBytes);
  }

  /** As the database's `read`, once it is this user's turn. `work` must not call it again. */
  async read<T>(user: string, work: Work<T>): Promise<T> {
    const giveBack = await this.#reads.take(user, 1);
    return this.#db.read(work).finally(giveBack);
  }

  async write<T>(user: string, work: Work<T>): Promise<T> {
    const giveBack = await this.#writes.take(user, 1);
    return this.#db.write(work).finally(giveBack);
  }
}

interface Claim {
  readonly amount: number;
  readonly grant: () => void;
}

/** For what can wait. Each user's claims are granted in order, and one alone is never too large. */
export class Allowance {
  readonly #limit: number;
  readonly #users = new Map<string, { granted: Set<Claim>; waiting: Set<Claim> }>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Resolves the way to give it back. */
  async take(user: string, amount: number, signal?: AbortSignal): Promise<() => void> {
    const claims = this.#users.get(user) ?? { granted: new Set(), waiting: new Set() };
    const { promise, resolve } = deferred();
    const claim = { amount, grant: resolve };
    const giveBack = (): void => {
      claims.granted.delete(claim);
      claims.waiting.delete(claim);
      // SQLite never yields, so without this a long line would keep the process from its sockets.
      if (claims.waiting.size > 0) setImmediate(() => this.#grant(user));
      else this.#grant(user);
    };
    this.#users.set(user, claims);
    if (claims.waiting.add(claim).size === 1) this.#grant(user);
    await abortable(promise, signal).catch((error) => {
      giveBack();
      throw error;
    });
    return giveBack;
  }

  #grant(user: string): void {
    const claims = this.#users.get(user);
    if (!claims) return;
    const { granted, waiting } = claims;
    let used = 0;
    for (const { amount } of granted) used += amount;
    for (const claim of waiting) {
      if ((used += claim.amount) > this.#limit && granted.size > 0) return;
      waiting.delete(claim);
      granted.add(claim);
      claim.grant();
    }
    if (granted.size === 0) this.#users.delete(user);
  }
}

/** One holder's part of a `Budget`. */
export interface Share {
  /** A negative amount gives some back. */
  add(bytes: number): void;
  fits(bytes: number): boolean;
  /** Gives all of it back, for good. */
  end(): void;
}

interface Holder {
  bytes: number;
  evict: (() => void) | undefined;
}

/** For what cannot wait. When a user's shares pass the limit together, the largest is evicted. */
export class Budget {
  readonly #limit: number;
  readonly #users = new Map<string, { bytes: number; holders: Set<Holder> }>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** `evict` is called at most once, and must lead to the share's `end`. */
  share(user: string, evict: () => void): Share {
    const all = this.#users.get(user) ?? { bytes: 0, holders: new Set() };
    const holder: Holder = { bytes: 0, evict };
    all.holders.add(holder);
    this.#users.set(user, all);
    return {
      fits: (bytes) => all.bytes + bytes <= this.#limit,
      add: (bytes) => {
        if (!all.holders.has(holder)) return;
        holder.bytes += bytes;
        all.bytes += bytes;
        if (bytes > 0 && all.bytes > this.#limit) this.#evictLargest(all.holders);
      },
      end: () => {
        if (!all.holders.delete(holder)) return;
        all.bytes -= holder.bytes;
        if (all.holders.size === 0) this.#users.delete(user);
      },
    };
  }

  #evictLargest(holders: ReadonlySet<Holder>): void {
    // Those that have been evicted are about to give theirs back.
    const staying = [...holders].filter(({ evict }) => evict).sort((a, b) => b.bytes - a.bytes);
    const [largest] = staying;
    if (!largest || staying.reduce((sum, { bytes }) => sum + bytes, 0) <= this.#limit) return;
    const { evict } = largest;
    largest.evict = undefined;
    evict?.();
  }
}
