import { storedText } from '../support/storage.ts';
import { expect, seeded, test as base } from './support/fixtures.ts';

const test = base.extend({
  /** A page that has yet to connect, in a browser that has the session stored and no other tab. */
  async tab({ host, id, openTab, visit }, use) {
    await host.seed(id, 120);
    const earlier = await openTab();
    await earlier.stores(id, [100]);
    await expect.poll(() => storedText(earlier.page)).toContain(`summary:${id}`);
    await earlier.page.close();
    await use(await visit({ manual: '1' }));
  },
});

test('stored rows show before any worker has answered, and stay as they are when one does @shared-only', async ({
  id,
  tab,
}) => {
  await tab.run((sessionId) => {
    const { SharedWorker } = window;
    // Its worker starts when the test says so.
    window.SharedWorker = function (...args) {
      const { port1, port2 } = new MessageChannel();
      window.startWorker = () => {
        const { port } = new SharedWorker(...args);
        port.onmessage = ({ data }) => port2.postMessage(data);
        port2.onmessage = ({ data }) => port.postMessage(data);
      };
      return Object.assign(new EventTarget(), { port: port1 });
    };
    start();
    show(sessionId);
  }, id);
  await tab.shows({ phase: 'cached', texts: seeded(120).slice(20), hasOlder: true });
  await tab.status({ tab: 'attaching' });

  await tab.page.waitForFunction(() => window.startWorker);
  await tab.run(() => startWorker());
  await tab.shows({ phase: 'live' });
  expect(await tab.run(() => new Set(seen.map(({ rows }) => rows)).size)).toBe(1);
});

test('a disk that never answers the tab does not keep its worker from starting', async ({
  id,
  tab,
}) => {
  await tab.run((sessionId) => {
    indexedDB.open = () => ({});
    start();
    show(sessionId);
  }, id);
  await tab.shows({ phase: 'live', texts: seeded(120).slice(20) });
});
