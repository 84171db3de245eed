import { onAbort } from '../../shared/async.ts';
import type { Runtime } from '../../shared/runtime.ts';

const TICK_MS = 1000;
/** Also while batches arrive: without Web Locks, pings are how the worker knows that the tab lives. */
const TICKS_PER_PING = 2;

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
    let ticks = 0;
    const tick = (): void => {
      if (++this.#silentTicks >= patienceTicks) return onSilent();
      if (++ticks % TICKS_PER_PING === 0) void this.ping?.().then(() => this.heard());
      cancel = runtime.after(TICK_MS, tick);
    };
    cancel = runtime.after(TICK_MS, tick);
    onAbort(signal, () => cancel());
  }

  heard(): void {
    this.#silentTicks = 0;
  }
}
