// What the product finds around it in the simulation. Import this before the product.

import { SimBroadcastChannel } from './browser/ports.ts';
import { Scheduler } from './scheduler.ts';

/** Node's own costs more than all the rest of a step. */
class LightSignal {
  aborted = false;
  reason: unknown;
  readonly listeners = new Set<() => void>();

  addEventListener(_type: 'abort', listener: () => void): void {
    if (!this.aborted) this.listeners.add(listener);
  }

  removeEventListener(_type: 'abort', listener: () => void): void {
    this.listeners.delete(listener);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }
}

const ABORTED = new DOMException('This operation was aborted', 'AbortError');

class LightController {
  readonly signal = new LightSignal();

  abort(reason: unknown = ABORTED): void {
    const { signal } = this;
    if (signal.aborted) return;
    signal.aborted = true;
    signal.reason = reason;
    for (const listener of signal.listeners) {
      try {
        listener();
      } catch (error) {
        thrown(error);
      }
    }
    signal.listeners.clear();
  }
}

function thrown(error: any): void {
  const sim = Scheduler.active;
  // Before the first seed, it is the bundle that fails to load.
  if (!sim) throw error;
  sim.fail('nothing throws', `in ${sim.current.name}, ${error?.stack ?? error}`);
}

Object.assign(globalThis, {
  AbortController: LightController,
  BroadcastChannel: SimBroadcastChannel,
});
// With it Comlink posts messages when garbage is collected, which no seed decides.
Reflect.deleteProperty(globalThis, 'FinalizationRegistry');

// Only Comlink draws on it, for ids, and small numbers become text far faster.
let draws = 0;
Math.random = () => (draws = (draws + 1) % 2 ** 30) / 2 ** 52;

process.on('uncaughtException', thrown);
process.on('unhandledRejection', thrown);
console.error = (error) => {
  if (!String(error).includes('IndexedDB failed')) thrown(error);
};
