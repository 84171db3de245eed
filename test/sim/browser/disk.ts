import { deferred } from '../../../src/shared/async.ts';
import type { Disk, Transaction, Work } from '../../../src/worker/storage/database.ts';
import { MemoryDatabase } from '../../../src/worker/storage/memory.ts';
import type { Process, Scheduler } from '../scheduler.ts';

const LATENCY_MS = 4;

/** A value that was put, or undefined for a key that was deleted. */
export type Write = readonly [key: string, value: any];

/**
 * IndexedDB, on the product's in-memory twin. Transactions take time and run one after another, so
 * a frozen worker's holds up everyone. One that a death interrupts may commit or not.
 */
export class SimDisk {
  /** Until then, every open and every transaction fails. */
  brokenUntil = 0;
  /** Until then, every transaction that puts something exceeds the quota. */
  fullUntil = 0;
  /** The last time that stored history may have been lost, through no fault of the product. */
  lossAt = -1;

  readonly #sim: Scheduler;
  readonly #failureRate: number;
  readonly #committed: (name: string, writes: Write[]) => void;
  readonly #databases = new Map<string, MemoryDatabase>();

  constructor(
    sim: Scheduler,
    failureRate: number,
    committed: (name: string, writes: Write[]) => void,
  ) {
    this.#sim = sim;
    this.#failureRate = failureRate;
    this.#committed = committed;
  }

  get caches(): string[] {
    return Array.from(this.#databases.keys()).filter((name) => name.includes(':cache:'));
  }

  /** Deletes a database under whoever has it open. */
  wipe(name: string): void {
    this.#databases.delete(name);
    this.lossAt = this.#sim.now;
  }

  /** Reads what is committed, with no delay of its own and no faults. */
  async peek<T>(name: string, work: Work<T>): Promise<T | undefined> {
    return this.#databases.get(name)?.transact('readonly', work);
  }

  for(process: Process): Disk {
    const sim = this.#sim;
    return {
      names: async () => Array.from(this.#databases.keys()),
      remove: async (name) => void this.#databases.delete(name),
      open: async ({ name }) => {
        await new Promise<void>((resolve) => process.post(sim.latency(LATENCY_MS), resolve));
        if (this.#fails()) throw named('UnknownError');
        const memory = this.#databases.get(name) ?? new MemoryDatabase();
        this.#databases.set(name, memory);
        let closed = false;
        return {
          close: () => void (closed = true),
          transact: (mode, work) =>
            closed || this.#databases.get(name) !== memory
              ? Promise.reject(named('InvalidStateError'))
              : this.#transact(process, name, memory, mode, work),
        };
      },
    };
  }

  #transact<T>(
    process: Process,
    name: string,
    memory: MemoryDatabase,
    mode: 'readonly' | 'readwrite',
    work: Work<T>,
  ): Promise<T> {
    const sim = this.#sim;
    const writes: Write[] = [];
    const outcome = memory.transact(mode, async (tx) => {
      await turnOf(process);
      if (!process.alive || this.#fails()) throw named('UnknownError');
      const result = await work(recording(tx, writes));
      if (mode === 'readonly') return result;
      await turnOf(process);
      if (process.alive ? this.#fails() : sim.random.chance(0.5)) throw named('AbortError');
      if (sim.now < this.fullUntil && writes.some(([, value]) => value !== undefined)) {
        this.lossAt = sim.now;
        throw named('QuotaExceededError');
      }
      if (writes.length > 0) sim.trace?.(`${process.name} commits ${showWrites(name, writes)}`);
      this.#committed(name, writes);
      return result;
    });
    return new Promise((resolve, reject) => {
      outcome.then(
        (result) => process.post(sim.latency(1), () => resolve(result)),
        (error) => {
          sim.trace?.(`${process.name} fails on ${name}: ${error.name}`);
          process.post(sim.latency(1), () => reject(error));
        },
      );
    });
  }

  #fails(): boolean {
    return this.#sim.now < this.brokenUntil || this.#sim.strikes(this.#failureRate);
  }
}

/** Resolves in a later task of `process`, or when it dies. */
function turnOf(process: Process): Promise<void> {
  const { promise, resolve } = deferred();
  if (!process.alive) resolve();
  process.onDeath.add(resolve);
  process.post(process.sim.latency(LATENCY_MS), () => {
    process.onDeath.delete(resolve);
    resolve();
  });
  return promise;
}

function recording(tx: Transaction, writes: Write[]): Transaction {
  return {
    ...tx,
    put(key, value) {
      writes.push([key, value]);
      tx.put(key, value);
    },
    delete(keys) {
      if (typeof keys === 'string') writes.push([keys, undefined]);
      tx.delete(keys);
    },
  };
}

function named(name: string): Error {
  return Object.assign(new Error(name), { name });
}

function showWrites(name: string, writes: Write[]): string {
  const shown = writes
    .filter(([key]) => !/^(usage|total)/.test(key))
    .map(([key, value]) => (value === undefined ? `-${key}` : `${key} ${value.state ?? ''}`));
  return `${name.replace('throughline:', '')} ${shown.join(', ').replaceAll('\0', '+')}`;
}
