import { type Remote } from 'comlink';
import { abortable, deferred, ignore, onAbort } from '../../shared/async.ts';
import { openBroadcast } from '../../shared/broadcast.ts';
import { fromInfo } from '../../shared/errors.ts';
import type { CandidateApi, Identity, LobbyMessage, Scope } from '../../shared/protocol.ts';
import { remoteOf } from '../../shared/remote.ts';
import { realRuntime } from '../../shared/runtime.ts';
import { cannotStart, workerLost, type Attempt, type Dialer } from './dialer.ts';
import type { Registry } from './registry.ts';

interface Candidate {
  readonly worker: Worker;
  readonly remote: Remote<CandidateApi>;
  readonly identity: Promise<Identity>;
  /** Whether silence would be this worker's own: it has yet to answer, or it leads. */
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
    candidate = undefined;
  }

  function nominate(): Candidate {
    const worker = start();
    const remote = remoteOf<CandidateApi>(worker);
    const identity = new Promise<Identity>((resolve, reject) => {
      worker.addEventListener('error', () => reject(cannotStart()));
      remote.identify().then(resolve, reject);
    });
    identity.catch(hangUp);
    return { worker, remote, identity, suspect: true };
  }

  return {
    hangUp,
    async dial(attempt) {
      if (attempt.afterSilence && candidate?.suspect) hangUp();
      const own = (candidate ??= nominate());
      const { id, build } = await abortable(own.identity, attempt.signal);
      own.suspect = false;
      const steal = registry.enter(`dedicated:${build}`) || attempt.afterSilence;
      const lobby = registry.name(build);
      own.remote.stand(scope, lobby, steal).then((result) => {
        if ('error' in result) attempt.end(fromInfo(result.error));
      }, ignore);

      const welcome = await findLeader(lobby, attempt);
      own.suspect = welcome.worker === id;
      return openChannel(welcome.channel, attempt.signal);
    },
  };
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
