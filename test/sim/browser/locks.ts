import { abortError, onAbort } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { Locks } from '../../../src/shared/locks.ts';
import type { Process } from '../scheduler.ts';

interface Claim {
  grant(): void;
  steal(): void;
}

/** Web Locks. A holder learns late that it was robbed, and goes on working until then. */
export class LockManager {
  /** The holder first. */
  readonly #lines = new Map<string, Claim[]>();

  for(process: Process): Locks {
    const { sim } = process;
    return {
      acquire: (name, { signal, steal, ifAvailable, onStolen }) =>
        new Promise((resolve, reject) => {
          if (signal.aborted) throw abortError(signal);
          const line = this.#lines.get(name) ?? [];
          this.#lines.set(name, line);
          if (ifAvailable && line.length > 0) throw new ThroughlineError('busy', 'It is held.');
          const claim: Claim = {
            grant: () => process.post(sim.latency(2), resolve),
            steal: () => process.post(sim.latency(100), () => signal.aborted || onStolen?.()),
          };
          const release = (): void => {
            const index = line.indexOf(claim);
            if (index >= 0) line.splice(index, 1);
            if (index === 0) line[0]?.grant();
          };
          process.onDeath.add(release);
          onAbort(signal, () => {
            release();
            reject(abortError(signal));
          });
          if (steal) line.splice(0, 1, claim)[0]?.steal();
          else line.push(claim);
          if (line[0] === claim) claim.grant();
        }),
    };
  }
}
