// The tests of a run share one Host, which is emptied between them. Each has an origin of its own.
import { mkdtemp, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { HELLO_PREFIX } from '../../../src/worker/hosts/embedded/protocol.ts';
import { start } from '../../../test/hosts/embedded/index.ts';
import { browserTest } from '../../support/fixtures.ts';
import { controlWorkers, freeze } from '../../support/workers.ts';
import { built } from './builds.ts';
import { eventually, Tab } from './tab.ts';

export { expect } from '@playwright/test';
export { eventually, seeded, Tab } from './tab.ts';

/** Not a secure context, unlike every loopback name. The browser maps it to loopback. */
export const PLAIN_NAME = 'throughline.test';

/** The label of the test page's build whose worker does not catch up. */
export const NO_CATCH_UP = 'no-catch-up';

/** Stops a session's streaming turn once the Host has more of its reply than `tab` shows. */
export async function stopUnseen(host, tab) {
  const { id } = await tab.snapshot();
  const lead = async () =>
    (await host.transcript(id))[1].text.length - (await tab.snapshot()).texts[1].length;
  // More than could be on its way to the tab at that moment.
  await eventually(lead).toBeGreaterThan(300);
  await host.stopTurn(id);
  await eventually(() => host.list()).toMatchObject([{ blank: false, running: false }]);
}

export const test = browserTest.extend({
  launchOptions: [
    ({ launchOptions }, use) =>
      use({
        ...launchOptions,
        ignoreDefaultArgs: ['--disable-back-forward-cache'],
        args: [
          ...launchOptions.args,
          '--no-proxy-server',
          `--host-resolver-rules=MAP ${PLAIN_NAME} 127.0.0.1`,
        ],
      }),
    { scope: 'worker' },
  ],

  server: [
    async ({}, use) => {
      const scratch = await mkdtemp(join(tmpdir(), 'throughline-faults-'));
      const options = { appFolder: join(scratch, 'site'), allowOrigins: [`http://${PLAIN_NAME}`] };
      const host = await start(options);
      await use({ host, options });
      await host.stop();
      await rm(scratch, { recursive: true });
    },
    { scope: 'worker', timeout: 120_000 },
  ],

  /** `deploy('page' | 'app', label)` replaces all that the server serves. */
  deploy: ({ server: { options } }, use) =>
    use(async (what, label) => {
      const folder = await built(what, label);
      await rm(options.appFolder, { force: true });
      await symlink(folder, options.appFolder);
    }),

  /** With a token, the test gets a Host of its own. */
  token: [undefined, { option: true }],

  async host({ server, deploy, token }, use) {
    await deploy('page', 'a');
    const host = token ? await start({ ...server.options, token }) : server.host;
    await eventually(async () => (await host.counts()).sockets).toBe(0);
    await use(host);
    if (token) return host.stop();
    for (const { id } of await host.list()) await host.deleteSession(id);
    await host.releaseTurns();
    await host.forgetRuns();
  },

  serverUrl: ({ host }, use) => use(host.url),
  origin: ({ network }, use) => use(network.url),

  /** A session that the Host has, with no rows. */
  id: async ({ host }, use) => use(await host.createSession()),

  /** `visit(query)` loads the test page, and waits for nothing more. */
  visit: ({ context, origin }, use) =>
    use(async (query = {}) => {
      const page = await context.newPage();
      await page.goto(`${origin}/?${new URLSearchParams(query)}`);
      return new Tab(page);
    }),

  /** Opens a tab on the session `id`, and waits until it is live. */
  openTab: ({ visit, id }, use) =>
    use(async (query = {}) => {
      const tab = await visit({ session: id, ...query });
      await tab.shows({ phase: 'live' });
      return tab;
    }),

  async workers({ browser, origin }, use) {
    const workers = await controlWorkers(browser, origin);
    await use(workers);
    await workers.close();
  },

  /** The worker that runs the engine. Without SharedWorker, the other tabs' workers only wait. */
  async owner({ workers }, use) {
    async function find() {
      for (const target of await workers.list()) {
        const worker = await workers.attach(target);
        const hasLed = await worker.evaluate(() => self.hasLed).finally(worker.detach);
        if (hasLed) return target;
      }
      throw new Error('No worker runs the engine.');
    }
    await use({
      kill: async () => workers.kill(await find()),
      attach: async () => workers.attach(await find()),
    });
  },

  /**
   * Freezes a tab with its dedicated worker, as a browser does, and resolves a function that wakes
   * both. `lastAct` runs when the worker is frozen and the page not yet.
   */
  freezeTab: ({ workers }, use) =>
    use(async ({ page }, lastAct?) => {
      const [own] = page.workers();
      await own?.evaluate(() => (self.toFreeze = true));
      let frozen;
      for (const target of own ? await workers.list() : []) {
        const worker = await workers.attach(target);
        if (await worker.evaluate(() => self.toFreeze)) frozen = worker;
        else await worker.detach();
      }
      await frozen?.pause();
      await lastAct?.();
      const wakePage = await freeze(page);
      return async () => {
        await frozen?.resume();
        await wakePage();
      };
    }),
});

/** Waits until the Host's counts, such as `sockets` and `follows`, are these. */
export function hostHas(host, expected) {
  return eventually(() => host.counts()).toMatchObject(expected);
}

/** Counts the WebSockets that are opened from now on, but not those that only ask who answers. */
export function countSockets(network) {
  let count = 0;
  network.tap((direction, chunk) => {
    if (direction !== 'toHost') return;
    const hello = chunk.toString('latin1').split(HELLO_PREFIX)[1]?.split('\r\n')[0];
    if (hello && !JSON.parse(Buffer.from(hello, 'base64url')).identify) count++;
  });
  return () => count;
}

/** The transcript that these prompts make when each runs once, in order. */
export const turns = (prompts) => prompts.flatMap((text) => [text, `You said: ${text}`]);

export const runsOf = (host, prompts) => Promise.all(prompts.map((text) => host.runs(text)));
