// What the measures share: each contender built and served on an origin of its own, and one
// Chromium on a profile on disk.
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import sirv from 'sirv';
import { PAGE_ROWS } from '../workload.ts';
import { bundle } from './bundle.ts';
import { launch } from './chromium.ts';
import { sessionIds, startHost } from './host.ts';

export const CONTENDERS = ['throughline', 'floor', 'dexie', 'chunked', 'rxdb'];

/** For a cost that is compared at two sizes. Catching up would add much to both, and hide growth. */
export const WITHOUT_CATCH_UP = { catchUp: false };

/** Longer than the worker holds a write back. */
const WRITE_BEHIND_MS = 1200;

export async function startRig() {
  const folder = await mkdtemp(join(tmpdir(), 'throughline-bench-'));
  const profile = join(folder, 'profile');
  const servers = {};
  for (const name of CONTENDERS) servers[name] = await serve(name, join(folder, name));
  const origin = (name) => `http://127.0.0.1:${servers[name].address().port}`;
  let stores = 0;

  const rig = {
    browser: await launch(profile),

    /** One contender, with an empty database and a worker of its own. */
    enter(name, host, { catchUp = true } = {}) {
      const store = `store-${++stores}-${name}${catchUp ? '' : '-no-catch-up'}`;
      const url = (query?) =>
        `${origin(name)}/?${new URLSearchParams({ store, host: host.url, ...query })}`;
      const open = [];
      const closeTabs = () => Promise.all(open.splice(0).map((tab) => tab.close()));
      const blankTab = async () => open[open.push(await rig.browser.newTab()) - 1];
      return {
        url,
        blankTab,
        closeTabs,
        worker: () => rig.browser.worker(store),
        /** One after the other, so that the first is the one that starts the worker, or leads. */
        async tabs(count, query?) {
          const tabs = [];
          while (tabs.length < count) {
            const tab = await blankTab();
            await tab.goto(url(query));
            await tab.call('ready');
            tabs.push(tab);
          }
          return tabs;
        },
        async leave() {
          await closeTabs();
          const params = { origin: origin(name), storageTypes: 'indexeddb' };
          const tab = await blankTab();
          await tab.send('Storage.clearDataForOrigin', params);
          await closeTabs();
        },
      };
    },

    async restart() {
      await rig.browser.close();
      rig.browser = await launch(profile);
    },

    async close() {
      await rig.browser.close();
      for (const server of Object.values(servers)) server.close();
      await rm(folder, { recursive: true, maxRetries: 5 });
    },
  };
  return rig;
}

/** Runs Throughline alone on a Host with `count` sessions of one page each. */
export async function withSessions(rig, count, run, options?) {
  const ids = sessionIds(count);
  const host = await startHost(new Map(ids.map((id) => [id, PAGE_ROWS])));
  const contender = rig.enter('throughline', host, options);
  const result = await run({ ids, host, contender });
  await contender.leave();
  host.close();
  return result;
}

export async function untilWritten(tab) {
  await pause(WRITE_BEHIND_MS);
  await tab.call('drain');
}

async function serve(name, outDir) {
  const page = fileURLToPath(new URL(`../pages/${name}.ts`, import.meta.url));
  const chunks = await bundle(`import ${JSON.stringify(page)};`, { outDir });
  const { fileName } = chunks.find(({ isEntry }) => isEntry);
  await writeFile(
    join(outDir, 'index.html'),
    `<!doctype html><link rel="icon" href="data:,"><script type="module" src="/${fileName}"></script>`,
  );
  const server = createServer(sirv(outDir, { maxAge: 86_400, immutable: true }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

/** The share of all cores that is busy over the next `ms`. */
export async function busyShare(ms) {
  const sum = (pick) => cpus().reduce((total, { times }) => total + pick(times), 0);
  const read = () => [sum(({ idle }) => idle), sum(({ user, nice, sys }) => user + nice + sys)];
  const [idleBefore, busyBefore] = read();
  await pause(ms);
  const [idle, busy] = read();
  return (busy - busyBefore) / (busy - busyBefore + idle - idleBefore);
}

/** Lets the last contender's work end, so that the next does not pay for it. */
export async function settle(limitMs = 2000) {
  const end = performance.now() + limitMs;
  while ((await busyShare(100)) > 0.15 && performance.now() < end);
}
