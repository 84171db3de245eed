import { abortError, onAbort } from '../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo } from '../../shared/errors.ts';
import { unlessStalled, type Runtime } from '../../shared/runtime.ts';
import type { HostConnection } from './contract.ts';

const CALL_LIMIT_MS = 60_000;

/** One live connection whose calls always settle, and reject only with `ThroughlineError`s. */
export interface GuardedConnection extends HostConnection {
  /** Aborts, with `offline`, when the connection ends. */
  readonly signal: AbortSignal;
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

export function guard(
  raw: HostConnection,
  signal: AbortSignal,
  runtime: Runtime,
  watcher: Watcher,
): GuardedConnection {
  function guarded<Args extends unknown[], T>(
    method: (...args: Args) => T | Promise<T>,
  ): (...args: Args) => Promise<T> {
    return async (...args) => {
      if (signal.aborted) throw abortError(signal);
      let stopListening!: () => void;
      const reply = new Promise<T>((resolve, reject) => {
        stopListening = onAbort(signal, () => reject(abortError(signal)));
        Promise.resolve(method.apply(raw, args)).then(resolve, reject);
      });
      try {
        const result = await unlessStalled(runtime, reply, CALL_LIMIT_MS, 'The Host', watcher);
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
    probe: guarded(raw.probe),
    list: guarded(raw.list),
    create: guarded(raw.create),
    follow: (session, listener, following) =>
      follow(
        session,
        (event) => {
          if (following.aborted || signal.aborted) return;
          watcher.heard();
          listener(event);
        },
        following,
      ),
    page: guarded(raw.page),
    pageAt: raw.pageAt && guarded(raw.pageAt),
    changes: raw.changes && guarded(raw.changes),
    route: guarded(raw.route),
    send: guarded(raw.send),
    lookup: raw.lookup && guarded(raw.lookup),
    stop: guarded(raw.stop),
    requests: guarded(raw.requests),
    answer: guarded(raw.answer),
    call: raw.call && guarded(raw.call),
  };
}
