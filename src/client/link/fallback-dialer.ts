import { expose, type Remote } from 'comlink';
import { abortable, deferred, ignore, onAbort } from '../../shared/async.ts';
import { openBroadcast } from '../../shared/broadcast.ts';
import { fromInfo } from '../../shared/errors.ts';
import {
  toResult,
  type CandidateApi,
  type WorkerInfo,
  type LobbyMessage,
  type NominatorApi,
  type Scope,
} from '../../shared/protocol.ts';
import { realRuntime } from '../../shared/runtime.ts';
import { cannotStart, workerLost, type Attempt, type Dialer } from './dialer.ts';
import type { Registry } from './registry.ts';
import { remoteOf } from './remote.ts';

interface Candidate {
  readonly worker: Worker;
  readonly lifetime: AbortController;
  readonly remote: Remote<CandidateApi>;
  /**
   * Whether this worker may be why an attempt failed: it has not answered yet, or it is the elected
   * one. If so, the next attempt replaces it.
   */
  suspect: boolean;
}

/**
 * Without SharedWorker, every tab starts a dedicated worker that stands for election. The elected
 * one runs the engine, and serves all tabs, its own too, over BroadcastChannels.
 */
export function fallbackDialer(start: () => Worker, registry: Registry, scope: Scope): Dialer {
  let candidate: Candidate | undefined;

  function hangUp(): void {
    candidate?.worker.terminate();
    candidate?.lifetime.abort();
    candidate = undefined;
  }

  function nominate(): Candidate {
    const worker = start();
    expose({ confirm: () => toResult(() => registry.check()) } satisfies NominatorApi, worker);
    const lifetime = new AbortController();
    return {
      worker,
      lifetime,
      remote: remoteOf<CandidateApi>(worker, lifetime.signal),
      suspect: true,
    };
  }

  return {
    hangUp,
    async dial(attempt) {
      if (candidate?.suspect) hangUp();
      const own = (candidate ??= nominate());
      const { id, build } = await identify(own, attempt);
      const steal = registry.enter(`dedicated:${build}`) || attempt.afterSilence;
      const lobby = registry.name(build);
      // A refusal comes as a result. A rejection means that the worker is broken, and then the
      // watchdog ends the attempt.
      own.remote.stand(scope, lobby, steal).then((result) => {
        if ('error' in result) attempt.end(fromInfo(result.error));
      }, ignore);

      const welcome = await findLeader(lobby, attempt);
      own.suspect = welcome.worker === id;
      return openChannel(welcome.channel, attempt.signal);
    },
  };
}

/** Asked on every attempt, because nothing else shows the death of a worker that only waits. */
async function identify(own: Candidate, attempt: Attempt): Promise<WorkerInfo> {
  const failed = (): void => attempt.end(cannotStart());
  own.suspect = true;
  own.worker.addEventListener('error', failed);
  const info = await abortable(own.remote.identify(), attempt.signal);
  own.worker.removeEventListener('error', failed);
  own.suspect = false;
  return info;
}

type Welcome = Extract<LobbyMessage, { type: 'welcome' }>;

/** Goes on listening, and ends the attempt when another worker is elected. */
function findLeader(name: string, attempt: Attempt): Promise<Welcome> {
  const lobby = openChannel(name, attempt.signal);
  const tab = realRuntime.uuid();
  const hello = (): void => lobby.postMessage({ type: 'hello', tab } satisfies LobbyMessage);
  const welcomed = deferred<Welcome>();
  let leader: string | undefined;
  lobby.addEventListener('message', ({ data }: MessageEvent<LobbyMessage>) => {
    if (data.type === 'welcome' && data.tab === tab) {
      leader ??= data.worker;
      welcomed.resolve(data);
    } else if (data.type === 'elected') {
      if (leader === undefined) hello();
      else if (leader !== data.worker) attempt.end(workerLost());
    }
  });
  hello();
  return abortable(welcomed.promise, attempt.signal);
}

function openChannel(name: string, signal: AbortSignal): BroadcastChannel {
  const channel = openBroadcast(name);
  // A microtask later, so that the goodbye is posted first.
  onAbort(signal, () => queueMicrotask(() => channel.close()));
  return channel;
}
