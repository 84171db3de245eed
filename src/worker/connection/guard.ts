import { abortError, onAbort } from '../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo } from '../../shared/errors.ts';
import { LIMITS } from '../../shared/limits.ts';
import { totalSize } from '../../shared/prompts.ts';
import type { Polling } from '../../shared/retry.ts';
import type { Supports } from '../../shared/snapshots.ts';
import { unlessStalled, type Runtime } from '../../shared/runtime.ts';
import type { HostConnection } from './contract.ts';
import type { IdentityCheck } from './identity-check.ts';

const CALL_LIMIT_MS = 60_000;
/** A call that carries files gets the time that they take at this speed as well. */
const SLOWEST_BYTES_PER_SECOND = 5000;

/**
 * One live connection whose calls always settle, and reject only with `ThroughlineError`s. Each goes
 * through `guard` to an adapter in hosts/.
 */
export interface GuardedConnection extends HostConnection {
  /** Aborts, with `offline`, when the connection ends. */
  readonly signal: AbortSignal;
  readonly identityCheck: IdentityCheck;
  /** Set for a Host that is polled. */
  readonly polling: Polling | undefined;
}

export interface Watcher {
  /** Something came from the Host, so it is alive. */
  heard(): void;
  needsAuth(error: ThroughlineError): void;
  /** Grows for as long as a large message is moving. */
  readonly progress: number;
}

export function offline(): ThroughlineError {
  return new ThroughlineError('offline', 'There is no connection to the Host.');
}

export function supportsOf(connection: HostConnection): Supports {
  return {
    rename: connection.rename !== undefined,
    delete: connection.delete !== undefined,
    withdraw: connection.withdraw !== undefined,
    files: connection.takesFiles === true,
    replace: connection.replaces === true,
    messages: connection.takesMessages === true,
  };
}

export function guard(
  raw: HostConnection,
  signal: AbortSignal,
  runtime: Runtime,
  watcher: Watcher,
): Omit<GuardedConnection, 'identityCheck' | 'polling'> {
  function guarded<Args extends unknown[], T>(
    method: (...args: Args) => T | Promise<T>,
    bytesIn: (...args: Args) => number = () => 0,
  ): (...args: Args) => Promise<T> {
    return async (...args) => {
      if (signal.aborted) throw abortError(signal);
      let stopListening!: () => void;
      const reply = new Promise<T>((resolve, reject) => {
        stopListening = onAbort(signal, () => reject(abortError(signal)));
        Promise.resolve(method.apply(raw, args)).then(resolve, reject);
      });
      try {
        const limitMs = CALL_LIMIT_MS + (1000 * bytesIn(...args)) / SLOWEST_BYTES_PER_SECOND;
        const result = await unlessStalled(runtime, reply, limitMs, 'The Host', watcher);
        watcher.heard();
        return result;
      } catch (cause) {
        const { code, message } = toInfo(cause, 'host-error');
        const error = new ThroughlineError(code, message, { cause });
        if (hasCode(error, 'needs-auth')) watcher.needsAuth(error);
        throw error;
      } finally {
        stopListening();
      }
    };
  }

  /* oxlint-disable typescript/unbound-method -- `guarded` applies each to `raw`. */
  const follow = guarded(raw.follow);
  return {
    signal,
    identity: raw.identity,
    takesFiles: raw.takesFiles,
    replaces: raw.replaces,
    keepsOrder: raw.keepsOrder,
    takesMessages: raw.takesMessages,
    identify: raw.identify && guarded(raw.identify),
    looking: raw.looking?.bind(raw),
    probe: guarded(raw.probe),
    list: guarded(raw.list),
    create: guarded(raw.create),
    // The listener is `Follower.#hearOrEnd`.
    follow: (session, listener, following, stored) =>
      follow(
        session,
        (event) => {
          if (following.aborted || signal.aborted) return;
          watcher.heard();
          listener(event);
        },
        following,
        stored,
      ),
    page: guarded(raw.page),
    pageAt: raw.pageAt && guarded(raw.pageAt),
    changes: raw.changes && guarded(raw.changes),
    route: guarded(raw.route),
    send: guarded(raw.send, (_session, _prompt, _route, files) => totalSize(files?.values() ?? [])),
    lookup: raw.lookup && guarded(raw.lookup),
    stop: guarded(raw.stop),
    requests: guarded(raw.requests),
    answer: guarded(raw.answer),
    withdraw: raw.withdraw && guarded(raw.withdraw),
    rename: raw.rename && guarded(raw.rename),
    delete: raw.delete && guarded(raw.delete),
    markRead: raw.markRead && guarded(raw.markRead),
    search: raw.search && guarded(raw.search),
    upload: raw.upload && guarded(raw.upload, (_session, { size }, ..._rest) => size),
    download:
      raw.download &&
      guarded(raw.download, (_session, { size = LIMITS.fileBytes }, ..._rest) => size),
    call: raw.call && guarded(raw.call),
  };
}
