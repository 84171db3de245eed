import type { Retries } from '../shared/retry.ts';
import type { Runtime } from '../shared/runtime.ts';

/** What every part of the worker is given. The part ends when `signal` aborts. */
export interface Context {
  readonly runtime: Runtime;
  readonly signal: AbortSignal;
  readonly retries: Retries;
}
