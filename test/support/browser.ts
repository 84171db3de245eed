// Real tabs and a real worker in one Node process: Comlink over MessageChannels, fake-indexeddb,
// a fake clock and a puppet Host.
import 'fake-indexeddb/auto';
import { setMaxListeners } from 'node:events';
import { IDBFactory } from 'fake-indexeddb';
import { openDB } from 'idb';
import { onTestFinished, vi } from 'vitest';
import { startFirstPaint } from '../../src/client/first-paint.ts';
import { Registry } from '../../src/client/link/registry.ts';
import { remoteOf } from '../../src/client/link/remote.ts';
import { createSync } from '../../src/client/sync.ts';
import { LINGER_MS } from '../../src/shared/limits.ts';
import { realRuntime } from '../../src/shared/runtime.ts';
import { sendWhatWaits } from '../../src/worker/account/guest.ts';
import { indexedDb } from '../../src/worker/storage/indexed-db.ts';
import { Hub } from '../../src/worker/tabs/hub.ts';
import { FakeLocks } from './fake-locks.ts';
import { PuppetHost } from './puppet-host.ts';

setMaxListeners(0);
const never = () => new Promise(() => {});

export class Browser {
  host;
  /** `(database, mode, fullName) => error | promise | undefined`: fails or delays a transaction. */
  diskFault;
  /** Every batch that a tab was sent. */
  batches = [];
  logged = [];
  savesData = false;
  #options;
  #locks = new FakeLocks();
  #shelf = new Map();
  #workers = new Map();
  #tabs = [];
  #ports = [];
  #busy = 0;

  constructor({ host, ...options } = {}) {
    this.host = new PuppetHost(host);
    this.#options = options;
    globalThis.indexedDB = new IDBFactory();
    // Faking more than these hangs fake-indexeddb.
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
    const logging = vi.spyOn(console, 'error').mockImplementation((text) => this.logged.push(text));
    onTestFinished(() => {
      this.quit();
      for (const port of this.#ports) port.close();
      logging.mockRestore();
      vi.useRealTimers();
    });
  }

  /** Lets `ms` pass, and everything that can happen in it. */
  async wait(ms = 0) {
    const end = Date.now() + ms;
    do {
      await this.#idle();
      vi.advanceTimersByTime(Math.min(end - Date.now(), 100));
    } while (Date.now() < end);
    await this.#idle();
  }

  /** Resolves the call's result once it has had its chance, or its error's code. */
  async outcome(call, ms = 0) {
    let outcome = 'still waiting';
    call.then(
      (value) => (outcome = value),
      (error) => (outcome = error.code),
    );
    await this.wait(ms);
    return outcome;
  }

  /** A new tab, with the list subscribed to. With `paintOnly` its worker waits for `startWorker`. */
  async tab({ build = 'a', credentials, params = {}, paintOnly = false } = {}) {
    const life = { dead: new AbortController(), frozen: false, inbox: [] };
    const shelf = {
      getItem: (key) => this.#shelf.get(key) ?? null,
      setItem: (key, value) => this.#shelf.set(key, value),
    };
    const registry = new Registry('me', () => shelf);
    let generation;
    const dial = async ({ afterSilence, signal }) => {
      if (afterSilence) registry.abandon(generation);
      generation = registry.generation;
      const worker = this.#worker(build, registry.name(generation));
      const { port1, port2 } = new MessageChannel();
      worker.hub.serve(this.#port(port1, worker));
      const endpoint = this.#port(port2, life);
      registry.enter((await remoteOf(endpoint, signal).identify()).build);
      return endpoint;
    };
    const { sync, link } = createSync(
      {
        ...this.#platform(life),
        dialer: { dial },
        registry,
        scope: { account: 'me', params },
        credentials,
      },
      [],
      paintOnly ? this.#firstPaint() : undefined,
    );
    if (!paintOnly) link.resume();
    const leaveList = sync.sessions.subscribe(() => {});
    this.#tabs.push(life);
    await this.wait();
    return Object.assign(sync, {
      listRow: (id = 's') => sync.sessions.getSnapshot().rows.find((each) => each.id === id),
      leaveList,
      open: (id = 's') => this.#open(sync, id),
      startWorker: () => link.resume(),
      wake: () => void link.attachment.remote.wake(),
      look: (inView) => link.look(inView),
      hearStorageEvent: () => link.recheck(),
      freeze: () => void (life.frozen = true),
      thaw: () => thaw(life),
      /** Drops what the worker has posted to it while it was frozen. */
      loseMessages: () => void (life.inbox = life.inbox.filter(({ isMessage }) => !isMessage)),
      deafAfterAttaching: () => void link.attached.next().then(() => (life.frozen = true)),
      crash: () => life.dead.abort(),
    });
  }

  /** A service worker gets a sync event. Resolves as the event's work does. */
  syncEvent() {
    const life = { dead: new AbortController(), frozen: false, inbox: [] };
    const host = ({ credentials, params }) => {
      this.syncParams = params;
      return this.host.adapter(credentials, life.dead.signal);
    };
    this.#tabs.push(life);
    return sendWhatWaits({ ...this.#platform(life), disk: this.#disk(life.dead.signal) }, { host });
  }

  /** Ends everything, cuts the network, and opens a tab. */
  restartOffline() {
    this.quit();
    this.host.goOffline();
    return this.tab();
  }

  /** Brings the network back, and waits until the worker has found out. */
  reconnect(ms = 11_000) {
    this.host.refusing = undefined;
    return this.wait(ms);
  }

  async databases() {
    return (await indexedDB.databases())
      .map(({ name }) => name)
      .toSorted((a, b) => a.localeCompare(b));
  }

  clearLocalStorage() {
    this.#shelf.clear();
  }

  killWorker() {
    for (const worker of this.#workers.values()) worker.dead.abort();
    this.#workers.clear();
  }

  /** It keeps its locks and its connection, and hears nothing more from tabs. */
  wedgeWorker() {
    for (const worker of this.#workers.values()) worker.frozen = true;
  }

  /** Ends every tab and worker at once. What is on disk stays. */
  quit() {
    for (const tab of this.#tabs.splice(0)) tab.dead.abort();
    this.killWorker();
  }

  async records(database) {
    const db = await openDB(`throughline:${database}:me`);
    const [keys, values] = [await db.getAllKeys('records'), await db.getAll('records')];
    db.close();
    return new Map(keys.map((key, index) => [key, values[index]]));
  }

  /** Changes what is on disk behind the worker's back. An undefined value deletes. */
  async tamper(database, entries, version?) {
    const db = await openDB(
      database.startsWith('throughline:') ? database : `throughline:${database}:me`,
      version,
      {
        upgrade: (upgrading) =>
          upgrading.objectStoreNames.length || upgrading.createObjectStore('records'),
      },
    );
    for (const [key, value] of entries) {
      await (value === undefined ? db.delete('records', key) : db.put('records', value, key));
    }
    db.close();
  }

  /** `seen` holds every snapshot that the subscriber was shown. */
  async #open(sync, id) {
    const session = sync.session(id);
    const seen = [];
    const leave = session.subscribe(() => seen.push(session.getSnapshot()));
    await this.wait();
    // `leave` only unsubscribes. `close` also waits until the resident session has stopped lingering.
    const close = async () => {
      leave();
      await this.wait(LINGER_MS);
    };
    return Object.defineProperty(Object.assign(session, { seen, leave, close }), 'now', {
      get: session.getSnapshot,
    });
  }

  #firstPaint() {
    const paint = startFirstPaint('me');
    const tracked = (work) => {
      this.#busy++;
      return work.finally(() => this.#busy--);
    };
    return { done: tracked(paint.done), read: (id) => tracked(paint.read(id)) };
  }

  #worker(build, name) {
    const key = `${build} ${name}`;
    if (!this.#workers.has(key)) {
      const life = { dead: new AbortController(), frozen: false, inbox: [] };
      const host = ({ credentials }) => this.host.adapter(credentials, life.dead.signal);
      const platform = { ...this.#platform(life), disk: this.#disk(life.dead.signal) };
      life.hub = new Hub(
        platform,
        { host, cacheBytes: this.#options.cacheBytes, ...this.#options.worker },
        { build, name },
      );
      this.#workers.set(key, life);
    }
    return this.#workers.get(key);
  }

  #platform(life) {
    const { signal } = life.dead;
    const after = (ms, callback) =>
      realRuntime.after(
        ms,
        () => signal.aborted || (life.frozen ? life.inbox.push(callback) : callback()),
      );
    const locks = this.#options.webLocks === false ? undefined : this.#locks.for(signal);
    return {
      runtime: { ...realRuntime, random: () => 1, after },
      locks,
      savesData: () => this.savesData,
    };
  }

  #disk(dead) {
    const tracked = async (start) => {
      if (dead.aborted) return never();
      this.#busy++;
      const result = await start().finally(() => this.#busy--);
      return dead.aborted ? never() : result;
    };
    return {
      names: () => tracked(() => indexedDb.names()),
      remove: (name) => tracked(() => indexedDb.remove(name)),
      open: async (schema) => {
        const db = await tracked(() => indexedDb.open(schema));
        const transact = async (mode, work) => {
          const error = await this.diskFault?.(schema.name.split(':')[1], mode, schema.name);
          if (error) throw error;
          return tracked(() => db.transact(mode, work));
        };
        return { close: () => db.close(), transact };
      },
    };
  }

  #port(port, life) {
    const listeners = new Set();
    this.#ports.push(port);
    port.addEventListener('message', (event) => {
      this.#busy--;
      const hear = () =>
        life.dead.signal.aborted || listeners.forEach((listener) => listener(event));
      if (life.frozen) life.inbox.push(Object.assign(hear, { isMessage: true }));
      else hear();
    });
    let closed = false;
    return {
      postMessage: (message) => {
        if (closed || life.dead.signal.aborted) return;
        if (message.path?.[0] === 'deliver') this.batches.push(message.argumentList[0].value);
        port.postMessage(message);
        this.#busy++;
      },
      addEventListener: (_, listener) => listeners.add(listener),
      removeEventListener: (_, listener) => listeners.delete(listener),
      close: () => {
        closed = true;
        listeners.clear();
      },
    };
  }

  async #idle() {
    for (let quiet = 0; quiet < 2; quiet = this.#busy > 0 ? 0 : quiet + 1) {
      await new Promise(setImmediate);
      vi.advanceTimersByTime(0);
    }
  }
}

function thaw(life) {
  life.frozen = false;
  for (const task of life.inbox.splice(0)) task();
}

/** A browser with one tab that has the session `s` open. `prepare` is given the Host first. */
export async function opened(prepare?, options?) {
  const browser = new Browser(options);
  prepare?.(browser.host, browser);
  const tab = await browser.tab();
  return { browser, host: browser.host, tab, session: await tab.open() };
}
