// Builds the pages once, and gives a contender a server and a browser of its own for each measure.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { bundle } from '../rig/bundle.ts';
import { launch } from '../rig/chromium.ts';
import { seed } from './chats.ts';
import { ROUND_TRIP_MS } from './link.ts';
import { startHost, startRoute } from './servers.ts';

export const ROUNDS = 3;
export const OURS = ['embedded', 'chatRoute'];

export const median = (figures) => figures.toSorted((a, b) => a - b)[figures.length >> 1];

async function buildPage(name, outDir) {
  const page = fileURLToPath(new URL(`pages/${name}.ts`, import.meta.url));
  const chunks = await bundle(`import ${JSON.stringify(page)};`, { outDir });
  const { fileName } = chunks.find(({ isEntry }) => isEntry);
  const script = `<script type="module" src="/${fileName}"></script>`;
  await writeFile(
    join(outDir, 'index.html'),
    `<!doctype html><link rel="icon" href="data:,">${script}`,
  );
}

export async function startRig() {
  const folder = await mkdtemp(join(tmpdir(), 'throughline-bench-'));
  for (const page of ['sdk', 'throughline']) await buildPage(page, join(folder, page));

  const rig = {
    /** Resolves what `measure` does, given `name` on a server with that many chats. */
    async enter(name, chats, measure) {
      const start = name === 'embedded' ? startHost : startRoute;
      const server = await start(join(folder, name === 'sdk' ? 'sdk' : 'throughline'), seed(chats));
      const browser = await launch(await mkdtemp(join(folder, 'profile-')));
      rig.version = browser.version;
      try {
        return await measure(contender(name, server, browser));
      } finally {
        await browser.close();
        await server.close();
      }
    },
    close: () => rm(folder, { recursive: true, maxRetries: 5 }),
  };
  return rig;
}

function contender(name, server, browser) {
  const { link } = server;
  const self = {
    name,
    server,
    browser,
    worker: () => browser.worker('bench'),
    async untilQuiet() {
      for (let bytes; bytes !== link.bytesDown; await pause(3 * ROUND_TRIP_MS)) {
        bytes = link.bytesDown;
      }
    },
    async load() {
      const tab = await browser.newTab();
      await tab.goto(`${link.url}?${name}`);
      return tab;
    },
    /** A tab that has its list, and has caught up on the newest chats. */
    async settledTab() {
      const tab = await self.load();
      await tab.call('ready');
      await self.untilQuiet();
      return tab;
    },
    /** Closes the only tab, and waits for its worker to end. */
    async leave(tab) {
      await tab.close();
      const targets = async () => (await browser.send('Target.getTargets')).targetInfos;
      while ((await targets()).some(({ type }) => type === 'shared_worker')) await pause(20);
    },
  };
  return self;
}
