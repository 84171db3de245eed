// The `test` of the browser suites. Each test gets an embedded Host of its own, behind a proxy.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test as base, expect } from '@playwright/test';
import { startProxy } from '../../test/support/tcp-proxy.ts';
import { App } from './app.ts';
import { controlWorkers } from './workers.ts';

export { expect };

async function prepare(context, workerMode, pageErrors) {
  if (workerMode === 'fallback') await context.addInitScript('delete window.SharedWorker');
  context.on('weberror', (error) => pageErrors.push(error.error()));
  return context;
}

/** Everything but the server, whose origin a suite supplies as the `serverUrl` fixture. */
export const browserTest = base.extend({
  workerMode: ['shared-worker', { option: true }],
  serverUrl: undefined,

  /** Uncaught errors in any tab fail the test. One that expects some empties this array. */
  async pageErrors({}, use) {
    const errors = [];
    await use(errors);
    expect(errors, 'uncaught errors in a tab').toEqual([]);
  },

  /** The TCP proxy between the browser and the server. Its `url` is the app's origin. */
  async network({ serverUrl }, use) {
    const network = await startProxy(serverUrl);
    await use(network);
    await network.close();
  },

  baseURL: ({ network }, use) => use(network.url),

  async context({ context, workerMode, pageErrors }, use) {
    await use(await prepare(context, workerMode, pageErrors));
  },

  /** `open(sessionId?)` opens a tab, and resolves its `App`. */
  open: ({ context, network }, use) =>
    use((sessionId) => App.open(context, network.url, sessionId)),

  async workers({ browser, network }, use) {
    const workers = await controlWorkers(browser, network.url);
    await use(workers);
    await workers.close();
  },

  /** A browser with a profile on disk: `open(sessionId?)`, `restart()`, `context` and `workers`. */
  async profile({ playwright, launchOptions, workerMode, pageErrors, network }, use) {
    const folder = await mkdtemp(join(tmpdir(), 'throughline-profile-'));
    const profile = {
      open: (sessionId) => App.open(profile.context, network.url, sessionId),
      async restart() {
        await profile.context?.close();
        profile.context = await playwright.chromium.launchPersistentContext(folder, launchOptions);
        await prepare(profile.context, workerMode, pageErrors);
        profile.workers = await controlWorkers(profile.context.browser(), network.url);
      },
    };
    await profile.restart();
    await use(profile);
    await profile.context.close();
    await rm(folder, { recursive: true, force: true, maxRetries: 5 });
  },
});

export const test = browserTest.extend({
  /** Handed to the embedded Host's `start`. */
  hostOptions: [{}, { option: true }],

  async host({ hostOptions }, use) {
    const { start } = await import('../../test/hosts/embedded/index.ts');
    const host = await start(hostOptions);
    await use(host);
    await host.stop();
  },

  serverUrl: ({ host }, use) => use(new URL(host.url).origin),
});
