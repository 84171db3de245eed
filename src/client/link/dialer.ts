import type { Endpoint } from 'comlink';
import { ThroughlineError } from '../../shared/errors.ts';

/** One try at having a worker. */
export interface Attempt {
  /** Aborts when it is over. Whatever was opened for it must then be closed. */
  readonly signal: AbortSignal;
  /** The attempt before this one ended because its worker stopped answering. */
  readonly afterSilence: boolean;
  end(cause: ThroughlineError): void;
}

export interface Dialer {
  /** Resolves an endpoint on which a worker serves this tab. */
  dial(attempt: Attempt): Promise<Endpoint>;
  /** The page is closing, or going into the back-forward cache. */
  hangUp?(): void;
}

export function workerLost(message = 'The worker has ended.'): ThroughlineError {
  return new ThroughlineError('worker-lost', message);
}

export function cannotStart(): ThroughlineError {
  return workerLost('The worker script could not be loaded. Reloading the page may help.');
}
