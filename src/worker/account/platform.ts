import { fromInfo, toInfo } from '../../shared/errors.ts';
import type { Locks } from '../../shared/locks.ts';
import type { JsonObject } from '../../shared/model.ts';
import type { Runtime } from '../../shared/runtime.ts';
import type { Adapter, Credentials } from '../connection/contract.ts';
import type { Disk } from '../storage/database.ts';
import type { StorageContext } from '../storage/owned.ts';

/** All that the worker takes from its surroundings, so that it can run in Node too. */
export interface Platform {
  readonly runtime: Runtime;
  readonly disk: Disk;
  /** Undefined without Web Locks. */
  readonly locks: Locks | undefined;
  /** Whether the user has asked the browser to use less data. */
  readonly savesData?: () => boolean;
  /** Resolves after about one frame of the screen. */
  readonly frame?: () => Promise<void>;
}

/**
 * News for the tabs, and for nobody else: no part of the worker acts on it. A session's news goes
 * straight to the windows on it.
 */
export type Change =
  | { readonly topic: 'status' | 'sessions' }
  /** Whose data the tabs show is now known, or is someone else's. */
  | { readonly topic: 'identity' }
  | { readonly topic: 'error'; readonly error: Error };

export interface AccountContext extends StorageContext, Platform {
  readonly tell: (change: Change) => void;
  /** Set in the service worker, which has the account only while no tab does. */
  readonly guest?: boolean;
}

export interface WorkerOptions {
  /** Makes the adapter. It is called each time this worker becomes the account's owner. */
  readonly host: (context: {
    readonly account: string;
    readonly params: JsonObject;
    readonly credentials: Credentials;
  }) => Adapter;
  /** How much history to store, not counting sessions kept offline. The default is 256 MiB. */
  readonly cacheBytes?: number;
  /** How many of the most recently updated sessions are fetched while no tab has them open: 20. */
  readonly catchUp?: { readonly sessions: number } | false;
}

export interface WorkerSettings {
  readonly adapter: Adapter;
  readonly params: JsonObject;
  readonly cacheBytes: number;
  readonly catchUpSessions: number;
}

/** Not checked by `startWorker`, because nobody sees what a SharedWorker throws as it starts. */
export function configure(
  { host, cacheBytes = 256 * 1024 * 1024, catchUp = { sessions: 20 } }: WorkerOptions,
  context: Parameters<WorkerOptions['host']>[0],
): WorkerSettings {
  try {
    const catchUpSessions = catchUp === false ? 0 : catchUp?.sessions;
    if (!(catchUpSessions >= 0))
      throw new Error('`catchUp` must be false, or such as { sessions: 20 }.');
    if (!(cacheBytes >= 0)) throw new Error('`cacheBytes` must be a number of bytes.');
    const adapter = host?.(context);
    if (!adapter?.connect) throw new Error('`host` must return an adapter, synchronously.');
    return { adapter, params: context.params, cacheBytes, catchUpSessions };
  } catch (error) {
    throw fromInfo(toInfo(error, 'invalid'));
  }
}
