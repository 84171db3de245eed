import { onAbort } from '../../shared/async.ts';
import type { Runtime } from '../../shared/runtime.ts';

const TICK_MS = 1000;
const TICKS_BEFORE_PING = 2;

/**
 * Notices a worker that has stopped answering. It counts ticks and not time, so that a tab which
 * was frozen, or a machine that slept, does not blame the worker on waking.
 */
export class Watchdog {
  /** Set once there is a worker to ask. */
  ping: (() => Promise<void>) | undefined;
  #silentTicks = 0;

  constructor(runtime: Runtime, signal: AbortSignal, patienceTicks: number, onSilent: () => void) {
    let cancel: () => void;
    const tick = (): void => {
      if (++this.#silentTicks >= patienceTicks) return onSilent();
      if (this.#silentTicks === TICKS_BEFORE_PING) void this.ping?.().then(() => this.heard());
      cancel = runtime.after(TICK_MS, tick);
    };
    cancel = runtime.after(TICK_MS, tick);
    onAbort(signal, () => cancel());
  }

  heard(): void {
    this.#silentTicks = 0;
  }
}
