import { onAbort } from '../../src/shared/async.ts';
import { ThroughlineError } from '../../src/shared/errors.ts';

/** Web Locks for one origin. */
export class FakeLocks {
  /** The first in each line holds the lock. */
  #lines = new Map();

  /** The locks of a tab or worker. When `dead` aborts, all that it held is released. */
  for(dead) {
    return {
      acquire: (name, { signal, steal, ifAvailable, onStolen }) =>
        new Promise((resolve, reject) => {
          const line = this.#lines.get(name) ?? [];
          // A browser grants a lock in a later task, even one that is free.
          const request = { resolve: () => setTimeout(resolve), onStolen };
          if (ifAvailable && line.length > 0) throw new ThroughlineError('busy', 'It is held.');
          this.#lines.set(name, line);
          if (steal) line.splice(0, 1, request)[0]?.onStolen?.();
          else line.push(request);
          const leave = () => {
            if (line.includes(request)) line.splice(line.indexOf(request), 1);
            line[0]?.resolve();
          };
          onAbort(dead, leave);
          onAbort(signal, () => {
            reject(signal.reason);
            leave();
          });
          line[0]?.resolve();
        }),
    };
  }
}
