import { expose, wrap, type Endpoint } from 'comlink';
import { Bell, ignore, onAbort } from '../../shared/async.ts';
import { takenOver } from '../../shared/errors.ts';
import { SILENCE_LIMIT_MS } from '../../shared/limits.ts';
import {
  fromResult,
  toResult,
  type CandidateApi,
  type Dismissal,
  type WorkerInfo,
  type NominatorApi,
  type Scope,
  type TabApi,
  type WorkerApi,
} from '../../shared/protocol.ts';
import { sleep } from '../../shared/runtime.ts';
import type { Report } from '../../shared/snapshots.ts';
import { Owner } from '../account/owner.ts';
import type { Change, Platform, WorkerOptions } from '../account/platform.ts';
import { askFirst, askForCredentials } from './credentials.ts';
import { answerLobby } from './lobby.ts';
import { Tab } from './tab.ts';

const FIRST_TAB_MS = 2000;

export type Port = Endpoint & { close(): void };

/** The worker's side of every tab: it serves their ports, and feeds them from the one Account. */
export class Hub {
  readonly #platform: Platform;
  readonly #info: WorkerInfo;
  readonly #startedAt: number;
  readonly #owner: Owner;
  readonly #tabs = new Set<Tab>();
  readonly #lifetimes = new WeakMap<Tab, AbortController>();
  /** Held until this worker dies, which is how tabs learn of that. */
  readonly #lifeLock: Promise<string | undefined>;
  readonly #joined = new Bell();
  #lobbyFor: AbortSignal | undefined;

  constructor(platform: Platform, options: WorkerOptions, script: Omit<WorkerInfo, 'id'>) {
    const { runtime, locks } = platform;
    this.#platform = platform;
    this.#info = { ...script, id: runtime.uuid() };
    this.#startedAt = runtime.now();
    this.#owner = new Owner(platform, options, {
      credentials: async () => {
        // The account starts a moment before its first tab is attached.
        if (this.#tabs.size === 0)
          await sleep(runtime, FIRST_TAB_MS, undefined, this.#joined.next());
        return askForCredentials(this.#tabs, runtime);
      },
      tell: (change) => this.#tell(change),
      ended: (reason) => this.#dismissAll(reason),
    });
    const name = `throughline:worker:${this.#info.id}`;
    const forever = new AbortController().signal;
    this.#lifeLock = Promise.resolve(locks?.acquire(name, { signal: forever }).then(() => name));
  }

  /**
   * Logs in every tab, since nobody sees a SharedWorker's own console. A failure to log is ignored,
   * or it would be logged in turn.
   */
  logError(error: unknown): void {
    const text = error instanceof Error ? `${String(error)}\n${error.stack ?? ''}` : String(error);
    for (const { remote } of this.#tabs) remote.logError(text).catch(ignore);
  }

  /** Without SharedWorker: lets the tab that started this worker put it up for election. */
  offer(endpoint: Endpoint): void {
    // Made once and kept, since Comlink releases an endpoint when its last proxy is collected.
    const nominator = wrap<NominatorApi>(endpoint);
    const confirm = async (): Promise<void> => fromResult(await nominator.confirm());
    const api: CandidateApi = {
      identify: () => this.#info,
      stand: (scope, lobby, steal) => toResult(() => this.#stand(scope, lobby, steal, confirm)),
    };
    expose(api, endpoint);
  }

  /** Serves one attachment. A tab that attaches again comes on a new port. */
  serve(port: Port, elected?: AbortSignal): void {
    const lifetime = new AbortController();
    const leave = (): void => lifetime.abort();
    let tab: Tab | undefined;
    let cancelExpiry: (() => void) | undefined;
    const expectPing = (): void => {
      cancelExpiry?.();
      cancelExpiry = this.#platform.runtime.after(SILENCE_LIMIT_MS, () => {
        // A tab that cannot be told has died, which is what its silence suggests.
        tab?.remote.dismiss('silent').catch(ignore);
        leave();
      });
    };
    onAbort(lifetime.signal, () => {
      cancelExpiry?.();
      if (tab) this.#tabs.delete(tab);
      tab = undefined;
      this.#tellIfAllHidden();
      port.close();
    });
    expectPing();

    const api: WorkerApi = {
      identify: () => this.#info,
      attach: (scope, tabLock, { inView, since }) =>
        toResult(async () => {
          // A worker that has lost the election must refuse a late tab, or it would steal the
          // account back.
          elected?.throwIfAborted();
          const { locks } = this.#platform;
          if (locks && tabLock) {
            cancelExpiry?.();
            cancelExpiry = undefined;
            // The lock comes free when the tab dies. The wait rejects if the tab has left before
            // that.
            locks.acquire(tabLock, { signal: lifetime.signal }).then(leave, ignore);
          }
          this.#owner.account?.connector.checkIdentity(since);
          tab = await this.#attach(scope, port, lifetime);
          this.#look(tab, inView);
          const identity = this.#owner.account?.identity;
          return { identity, workerLock: await this.#lifeLock };
        }),
      subscribe: (subscription, topic) => tab?.subscribe(subscription, topic),
      unsubscribe: (subscription) => tab?.unsubscribe(subscription),
      run: async (call, name, input, identity, repeated) =>
        tab?.run(call, name, input, identity, repeated) ?? {
          error: { code: 'worker-lost', message: 'Not attached.' },
        },
      cancel: (call) => tab?.cancel(call),
      ping: () => {
        if (cancelExpiry) expectPing();
      },
      wake: () => tab?.wake(),
      look: (inView) => {
        if (tab) this.#look(tab, inView);
        if (inView) this.#owner.account?.connector.checkIdentity();
      },
      detach: leave,
    };
    expose(api, port);
  }

  #look(tab: Tab, inView: boolean): void {
    tab.inView = inView;
    if (inView) this.#owner.account?.connector.look(true);
    else this.#tellIfAllHidden();
  }

  #tellIfAllHidden(): void {
    if (!Array.from(this.#tabs).some(({ inView }) => inView))
      this.#owner.account?.connector.look(false);
  }

  #tell(change: Change): void {
    if (change.topic === 'error') return this.logError(change.error);
    for (const tab of this.#tabs) {
      if (change.topic === 'identity') tab.identityChanged();
      else tab.touch(change.topic);
    }
  }

  async #attach(scope: Scope, port: Port, lifetime: AbortController): Promise<Tab> {
    const account = await this.#owner.acquire(scope, true);
    const { signal } = lifetime;
    if (signal.aborted || account.signal.aborted) {
      throw takenOver();
    }
    const tab: Tab = new Tab(this.#platform.runtime.uuid(), wrap<TabApi>(port), {
      account,
      signal,
      frame: this.#platform.frame,
      askFirst: () => askFirst(this.#tabs, tab),
      describe: () => this.#describe(tab),
      signOut: (discardUnsent) => this.#owner.signOut(account, discardUnsent),
    });
    this.#tabs.add(tab);
    this.#lifetimes.set(tab, lifetime);
    this.#joined.ring();
    // It may bring the credentials that the others lack.
    if (account.connector.unreachable) {
      askFirst(this.#tabs, tab);
      account.connector.wake();
    }
    return tab;
  }

  async #stand(
    scope: Scope,
    lobby: string,
    steal: boolean,
    confirm: () => Promise<void>,
  ): Promise<void> {
    const { signal } = await this.#owner.acquire(scope, steal, confirm);
    if (this.#lobbyFor === signal) return;
    this.#lobbyFor = signal;
    answerLobby(lobby, this.#info.id, signal, (port) => this.serve(port, signal));
  }

  /** A tab that cannot be told has died, and learns nothing either way. */
  #dismissAll(reason: Dismissal): void {
    for (const tab of Array.from(this.#tabs)) {
      tab.remote.dismiss(reason).catch(ignore);
      this.#lifetimes.get(tab)?.abort();
    }
  }

  #describe(asking: Tab): Pick<Report, 'worker' | 'tabs'> {
    const { id, build } = this.#info;
    return {
      worker: { id, build, startedAt: this.#startedAt },
      tabs: Array.from(this.#tabs, (tab) => ({
        id: tab.id,
        self: tab === asking,
        sessions: tab.sessionIds,
      })),
    };
  }
}
