import type { SqlDatabase } from '../stores/store.ts';
import type { Runner } from './agent.ts';
import type { LoopOptions } from './loop.ts';
import type { HostSettings } from './settings.ts';
import type { Users } from './users.ts';

/** What every part of one node shares. */
export interface NodeContext extends HostSettings {
  /** This node's name, new at each start. */
  readonly node: string;
  readonly db: SqlDatabase;
  /** The way to the database for what one user asks, and what each holds in memory. */
  readonly users: Users;
  readonly runner: Runner;
  /** Aborts when the Host has closed. */
  readonly signal: AbortSignal;
}

/** For a loop that lasts as long as the Host, and logs its failures as `what`. */
export function logging({ signal, onError }: NodeContext, what: string): LoopOptions {
  return { signal, failed: (error) => onError(error, what) };
}
