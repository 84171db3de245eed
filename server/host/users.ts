// Keeps one user from taking what a node's other users need: its connections to the database, its
// memory and its time.

import type { SqlDatabase, SqlTransaction } from '../stores/store.ts';
import { Pace } from './pace.ts';
import type { Limits } from './settings.ts';

/** A user's writes wait for one lock anyway, so a second connection would only be kept idle. */
const WRITES_AT_ONCE = 1;
const READS_AT_ONCE = 2;

type Work<T> = (tx: SqlTransaction) => Promise<T>;

export class Users {
  /** What their running turns may read. */
  readonly histories: Budget;
  /** What their running turns have written. */
  readonly replies: Budget;
  /** What their sockets have received and not carried out, or have yet to send. */
  readonly connections: Budget;
  readonly pace = new Pace();
  readonly #db: SqlDatabase;
  readonly #reads = new Line(READS_AT_ONCE);
  readonly #writes = new Line(WRITES_AT_ONCE);

  constructor(db: SqlDatabase, limits: Limits) {
    this.#db = db;
    this.histories = new Budget(limits.turnBytes);
    this.replies = new Budget(limits.replyBytes);
    this.connections = new Budget(limits.connectionBytes);
  }

  /** As the database's `read`, once it is this user's turn. `work` must not call it again. */
  read<T>(user: string, work: Work<T>): Promise<T> {
    return this.#reads.run(user, async () => {
      await this.pace.wait(user);
      return this.#db.read(work);
    });
  }

  write<T>(user: string, work: Work<T>): Promise<T> {
    return this.#writes.run(user, async () => {
      await this.pace.wait(user);
      return this.#db.write(work);
    });
  }
}

/** Runs each user's tasks in order, a few at a time. */
class Line {
  readonly #atOnce: number;
  readonly #users = new Map<string, { running: number; waiting: Set<() => void> }>();

  constructor(atOnce: number) {
    this.#atOnce = atOnce;
  }

  async run<T>(user: string, task: () => Promise<T>): Promise<T> {
    const line = this.#users.get(user) ?? { running: 0, waiting: new Set() };
    this.#users.set(user, line);
    if (line.running < this.#atOnce) line.running++;
    else await new Promise<void>((resolve) => line.waiting.add(resolve));
    try {
      return await task();
    } finally {
      const [next] = line.waiting;
      // SQLite never yields, so without the pause a long line would keep the process from its sockets.
      if (next && line.waiting.delete(next)) setImmediate(next);
      else if (--line.running === 0) this.#users.delete(user);
    }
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

/** Memory, counted for each user. When their shares pass the limit together, the largest is evicted. */
export class Budget {
  readonly #limit: number;
  readonly #users = new Map<string, { bytes: number; holders: Set<Holder> }>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** `evict` is called at most once, and must lead to the share's `end`. */
  share(user: string, evict?: () => void): Share {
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
