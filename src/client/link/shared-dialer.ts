import { abortable, onAbort } from '../../shared/async.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import type { WorkerApi } from '../../shared/protocol.ts';
import type { ConnectOptions } from '../api.ts';
import { cannotStart, type Dialer } from './dialer.ts';
import type { Registry } from './registry.ts';
import { remoteOf } from './remote.ts';

export function sharedDialer(start: ConnectOptions['worker'], registry: Registry): Dialer {
  let generation = 0;
  return {
    async dial(attempt) {
      if (attempt.afterSilence) registry.abandon(generation);
      generation = registry.generation;
      const name = registry.name(generation);
      const worker = start({ name });
      worker.addEventListener('error', () => attempt.end(cannotStart()));
      // A microtask later, so that the goodbye is posted first.
      onAbort(attempt.signal, () => queueMicrotask(() => worker.port.close()));

      const info = await abortable(
        remoteOf<WorkerApi>(worker.port, attempt.signal).identify(),
        attempt.signal,
      );
      if (info.name !== name) {
        throw new ThroughlineError('invalid', 'Pass `name` on in the options of the SharedWorker.');
      }
      registry.enter(info.build);
      return worker.port;
    },
  };
}
