import type { Sync } from '../../client/api.ts';
import type { Link } from '../../client/link/link.ts';
import { Registry } from '../../client/link/registry.ts';
import { createSync } from '../../client/sync.ts';
import { childOf, ignore, onAbort } from '../../shared/async.ts';
import { realRuntime, type Runtime } from '../../shared/runtime.ts';
import type { Adapter } from '../../worker/connection/contract.ts';
import type { Database, Disk } from '../../worker/storage/database.ts';
import { MemoryDatabase } from '../../worker/storage/memory.ts';
import { Hub } from '../../worker/tabs/hub.ts';

const ACCOUNT = 'memory';

/** Real tabs and their worker, in this process. As in a browser, the worker ends with the last tab. */
export class Tabs {
  readonly #adapter: Adapter;
  readonly #disk = memoryDisk();
  readonly #links = new Set<Link>();
  #worker: { readonly hub: Hub; readonly life: AbortController } | undefined;

  constructor(adapter: Adapter) {
    this.#adapter = adapter;
  }

  connect(): Sync {
    const { hub, life } = (this.#worker ??= this.#start());
    const dial = async () => {
      const { port1, port2 } = new MessageChannel();
      hub.serve(port1);
      const release = onAbort(life.signal, () => port2.close());
      port2.addEventListener('close', release);
      return port2;
    };
    const { sync, link } = createSync(
      {
        runtime: realRuntime,
        locks: undefined,
        dialer: { dial },
        registry: new Registry(ACCOUNT, () => ({ getItem: () => null, setItem: ignore })),
        scope: { account: ACCOUNT, params: {} },
      },
      [],
    );
    this.#links.add(link);
    onAbort(link.signal, () => {
      this.#links.delete(link);
      if (this.#links.size > 0) return;
      this.#worker = undefined;
      life.abort();
    });
    link.resume();
    return sync;
  }

  /** Does what a browser's `online` event does, so that no test waits out a backoff. */
  wake(): void {
    // It is only a hint, and a worker that has ended needs none.
    for (const { attachment } of this.#links) attachment?.remote.wake().catch(ignore);
  }

  #start(): { hub: Hub; life: AbortController } {
    const life = new AbortController();
    const adapter: Adapter = {
      ...this.#adapter,
      connect: (listener, signal) => {
        const link = childOf(life.signal);
        onAbort(signal, () => link.abort());
        return this.#adapter.connect(listener, link.signal);
      },
    };
    const platform = { runtime: until(life.signal), disk: this.#disk, locks: undefined };
    const script = { build: ACCOUNT, name: ACCOUNT };
    return { hub: new Hub(platform, { host: () => adapter }, script), life };
  }
}

/** Its timers end with `signal`, so that they do not keep a process alive. */
function until(signal: AbortSignal): Runtime {
  const timers = new Set<() => void>();
  onAbort(signal, () => timers.forEach((cancel) => cancel()));
  return {
    ...realRuntime,
    after(delayMs, callback) {
      if (signal.aborted) return ignore;
      const clear = realRuntime.after(delayMs, () => {
        cancel();
        callback();
      });
      const cancel = (): void => {
        timers.delete(cancel);
        clear();
      };
      timers.add(cancel);
      return cancel;
    },
  };
}

function memoryDisk(): Disk {
  const databases = new Map<string, Database>();
  return {
    async open({ name }) {
      if (!databases.has(name)) databases.set(name, new MemoryDatabase());
      return databases.get(name)!;
    },
    names: async () => Array.from(databases.keys()),
    remove: async (name) => void databases.delete(name),
  };
}
