import { words } from '../support/app.ts';
import {
  countSockets,
  eventually,
  expect,
  hostHas,
  NO_CATCH_UP,
  runsOf,
  seeded,
  test,
  turns,
} from './support/fixtures.ts';

test('a worker killed in mid-call settles the call, and tabs reattach with no reload', async ({
  host,
  id,
  openTab,
  owner,
}) => {
  await host.seed(id, 150);
  const tabs = [await openTab(), await openTab()];
  const killed = await tabs[0].workerId();
  await host.holdPages();
  const calls = tabs[1].run(() =>
    Promise.all([sync.call('page', { session: session.id }), session.loadOlder()].map(outcome)),
  );
  await hostHas(host, { heldPages: 2 });

  await owner.kill();
  await host.releasePages();

  expect(await calls).toMatchObject([{ code: 'worker-lost' }, { value: { stopped: 'start' } }]);
  await tabs[0].turn('After the kill');
  for (const tab of tabs) {
    await tab.equalsHost(host);
    expect(await tab.workerId()).not.toBe(killed);
    const sizes = await tab.run(() => seen.map(({ rows }) => rows.length));
    expect(sizes, 'the window never shrinks').toEqual(sizes.toSorted((a, b) => a - b));
  }
  await hostHas(host, { sockets: 1, follows: 1 });
});

test('a lone tab replaces its worker each time that it is killed', async ({ openTab, owner }) => {
  const tab = await openTab();
  for (const text of ['Once', 'Twice']) {
    const killed = await tab.workerId();
    await owner.kill();
    await tab.turn(text);
    expect(await tab.workerId()).not.toBe(killed);
  }
});

test('tabs leave a worker that lives but never answers', async ({ host, openTab, owner }) => {
  const tabs = [await openTab(), await openTab()];
  const wedged = await tabs[0].workerId();
  const worker = await owner.attach();
  await worker.pause();

  expect(await tabs[1].send('Into the silence')).toMatchObject({ saved: true });

  for (const tab of tabs) await tab.showsRow('You said: Into the silence');
  const [first, second] = await Promise.all(tabs.map((tab) => tab.workerId()));
  expect(first).not.toBe(wedged);
  expect(second).toBe(first);

  // It wakes to find that very prompt in its inbox. Without SharedWorker its tab has ended it.
  await worker.resume().catch(() => {});
  await hostHas(host, { sockets: 1 });
  await tabs[0].turn('Afterwards');
  await tabs[1].shows({ texts: turns(['Into the silence', 'Afterwards']), pending: [] });
  expect(await host.runs('Into the silence')).toBe(1);
});

test('a frozen tab holds up nobody, builds no backlog, and catches up on waking', async ({
  host,
  id,
  openTab,
  freezeTab,
}) => {
  const [awake, sleeper] = [await openTab(), await openTab()];
  const before = await sleeper.run(() => seen.length);
  const wake = await freezeTab(sleeper);

  for (let count = 1; count <= 30; count++) {
    await host.seed(id, 1);
    await awake.shows({ texts: seeded(count) });
  }
  await wake();

  await sleeper.shows({ texts: seeded(30) });
  const sizes = await sleeper.run(
    (from) => seen.slice(from).map(({ rows }) => rows.length),
    before,
  );
  expect(sizes.length, 'the batch that was outstanding, and one more').toBeLessThanOrEqual(2);
});

test('five tabs that start at the same instant are ready on one connection', async ({
  host,
  id,
  network,
  visit,
}) => {
  await host.seed(id, 3);
  const opened = countSockets(network);
  const tabs = await Promise.all(Array.from({ length: 5 }, () => visit({ manual: true })));
  for (const tab of tabs) {
    await tab.run((sessionId) => {
      window.gun = new BroadcastChannel('gun');
      gun.addEventListener('message', () => (start(), show(sessionId)));
    }, id);
  }

  await tabs[0].run(() => new BroadcastChannel('gun').postMessage('go'));

  for (const tab of tabs) await tab.page.waitForFunction(() => window.session);
  for (const tab of tabs) await tab.shows({ phase: 'live', texts: seeded(3) });
  expect((await tabs[0].report()).tabs).toHaveLength(5);
  expect(opened()).toBe(1);
  await hostHas(host, { sockets: 1, follows: 1 });
});

test('five prompts that wait when the first tab closes run once each, in order', async ({
  host,
  network,
  openTab,
  workerMode,
}) => {
  const [leader, heir] = [await openTab(), await openTab()];
  const first = await heir.workerId();
  const prompts = ['One', 'Two', 'Three', 'Four', 'Five'];
  network.down();
  await leader.offline();
  for (const text of prompts) await leader.send(text);

  await leader.page.close();
  await eventually(async () => (await heir.report()).tabs).toHaveLength(1);
  network.up();

  await heir.shows({ texts: turns(prompts), pending: [], running: false });
  expect(await runsOf(host, prompts)).toEqual([1, 1, 1, 1, 1]);
  expect((await heir.workerId()) === first).toBe(workerMode === 'shared-worker');
});

test('a new tab takes over from a frozen leader, which cannot write on waking @fallback-only', async ({
  host,
  network,
  visit,
  openTab,
  freezeTab,
  owner,
}) => {
  const leader = await openTab();
  const deposed = await leader.workerId();
  const witness = await visit({ manual: true });
  await witness.run(() => {
    window.writes = [];
    window.channel = new BroadcastChannel('writes');
    channel.addEventListener('message', ({ data }) => writes.push(data));
  });
  const worker = await owner.attach();
  await worker.evaluate(() => {
    const put = Reflect.get(IDBObjectStore.prototype, 'put');
    const channel = new BroadcastChannel('writes');
    IDBObjectStore.prototype.put = function (value, key) {
      channel.postMessage(key);
      return put.call(this, value, key);
    };
  });
  network.down();
  await leader.offline();
  const { id: saved } = await leader.send('Saved');
  await eventually(() => witness.run(() => writes)).toContainEqual(
    expect.stringMatching(`^queued:.*${saved}`),
  );
  // On waking, the first thing that the leader finds is a prompt to save.
  const wake = await freezeTab(leader, () => leader.run(() => void session.send('In its inbox')));
  network.up();

  const heir = await openTab();
  await heir.shows({ texts: turns(['Saved']), running: false });
  expect(await heir.workerId()).not.toBe(deposed);
  await witness.run(() => (writes.length = 0));
  await wake();

  await leader.shows({ texts: turns(['Saved', 'In its inbox']), pending: [] });
  expect(await leader.workerId()).toBe(await heir.workerId());
  expect(await witness.run(() => writes)).toEqual([]);
  expect(await runsOf(host, ['Saved', 'In its inbox'])).toEqual([1, 1]);
  await hostHas(host, { sockets: 1 });
});

test('a tab that leaves in mid-stream and comes Back has one subscription and the current text', async ({
  host,
  id,
  origin,
  context,
  openTab,
}) => {
  const [watcher, traveller] = [await openTab(), await openTab()];
  // Playwright loses track of a page that returns from the back-forward cache.
  const cdp = await context.newCDPSession(traveller.page);
  const read = async (expression) =>
    (await cdp.send('Runtime.evaluate', { expression, returnByValue: true })).result.value;
  const subscriptions = async () => (await watcher.report()).tabs.flatMap((tab) => tab.sessions);
  const evictions = [];
  await cdp.send('Page.enable');
  cdp.on('Page.backForwardCacheNotUsed', ({ notRestoredExplanations }) =>
    evictions.push(...notRestoredExplanations.map(({ reason }) => reason)),
  );
  await read(`addEventListener('pageshow', (event) => (window.restored = event.persisted))`);
  await traveller.send('/stream 100 10');
  await traveller.showsRow(expect.stringContaining('word2'));

  await read(`location.href = '${origin}/host.json'`);
  await eventually(subscriptions).toEqual([id]);
  await watcher.showsRow(words(100));
  // Chromium collects a cached page's garbage, and evicts the page if that runs any of its code.
  await cdp.send('HeapProfiler.collectGarbage');
  await read('history.back()');

  await eventually(subscriptions).toEqual([id, id]);
  await eventually(() => read('session.getSnapshot().rows.map(textOf)[1]')).toBe(words(100));
  expect(evictions, 'why it left the back-forward cache').toEqual([]);
  expect(await read('window.restored'), 'it came from the back-forward cache').toBe(true);
  await hostHas(host, { sockets: 1, follows: 1 });
});

test('a crashed tab releases what it held', async ({ host, context, openTab }) => {
  const [survivor, doomed] = [await openTab(), await openTab()];
  await doomed.show(await host.createSession());
  await hostHas(host, { follows: 2 });

  const cdp = await context.newCDPSession(doomed.page);
  cdp.send('Page.crash').catch(() => {});
  await doomed.page.waitForEvent('crash');

  await hostHas(host, { sockets: 1, follows: 1 });
  expect((await survivor.report()).tabs).toHaveLength(1);
});

/** What the worker, the browser and the Host hold for a tab and its frames. */
async function holdings(tab, host) {
  const { tabs, resident } = await tab.report();
  const { held, pending } = await tab.run(() => navigator.locks.query());
  const { sockets, follows } = await host.counts();
  // Each new candidate steals the service worker's lock, and takes it along when it leaves.
  const locks = [...held, ...pending].filter(({ name }) => !name.includes(':guest:')).length;
  return { ports: tabs.length, resident: resident.length, locks, sockets, follows };
}

test('100 frames attach, 99 leave at once, and what they held is released', async ({
  host,
  deploy,
  openTab,
}) => {
  // A catch-up's brief follows would blur the counts.
  await deploy('page', NO_CATCH_UP);
  const tab = await openTab();
  const ids = await host.createSessions(100);
  const addFrames = (sessions) => {
    for (const session of sessions) {
      const src = `/?session=${session}`;
      document.body.append(Object.assign(document.createElement('iframe'), { src }));
    }
  };
  await tab.run(addFrames, ids.slice(0, 1));
  await hostHas(host, { follows: 2 });
  const before = await holdings(tab, host);

  await tab.run(addFrames, ids.slice(1));
  await expect.poll(() => host.counts(), { timeout: 120_000 }).toMatchObject({ follows: 101 });
  expect(await holdings(tab, host)).toMatchObject({ ports: 101, sockets: 1 });
  await tab.run(() => document.querySelectorAll('iframe + iframe').forEach((one) => one.remove()));

  await eventually(() => holdings(tab, host)).toEqual(before);
});

test('a session opened and left 1,000 times leaves nothing behind', async ({ host, openTab }) => {
  const other = await host.createSession();
  await host.seed(other, 3);
  const tab = await openTab();
  // Its catch-up is over before anything is counted.
  await tab.stores(other, [3]);
  await hostHas(host, { follows: 1 });
  const before = await holdings(tab, host);

  const shown = await tab.run(async (sessionId) => {
    const store = sync.session(sessionId);
    let visits = 0;
    for (let round = 0; round < 1000; round++) {
      // Some visits end at the worker's first word, and some once the Host has answered.
      const patient = round % 20 === 0;
      await new Promise((resolve) => {
        const close = store.subscribe(() => {
          if (patient && store.getSnapshot().phase !== 'live') return;
          visits++;
          close();
          resolve();
        });
      });
      await Promise.resolve();
    }
    return visits;
  }, other);

  expect(shown).toBe(1000);
  await eventually(() => holdings(tab, host)).toEqual(before);
});

test("a worker's errors reach every tab's console", async ({ openTab, owner, pageErrors }) => {
  const tabs = [await openTab(), await openTab()];
  const logs = tabs.map(({ page }) => {
    const lines = [];
    page.on('console', (line) => line.type() === 'error' && lines.push(line.text()));
    return lines;
  });
  const first = await tabs[0].workerId();

  const worker = await owner.attach();
  await worker.evaluate(() => {
    setTimeout(() => {
      void Promise.reject(new Error('A stray rejection'));
      throw new Error('A stray exception');
    });
  });

  for (const lines of logs) {
    await eventually(() => lines.join()).toContain('Throughline worker: Error: A stray exception');
    await eventually(() => lines.join()).toContain('Throughline worker: Error: A stray rejection');
  }
  await tabs[1].turn('Still here');
  expect(await tabs[0].workerId()).toBe(first);
  pageErrors.length = 0;
});
