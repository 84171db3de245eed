import { words } from '../support/app.ts';
import { expect, test } from '../support/fixtures.ts';

test('five tabs share one socket, and a streamed reply is equal in all', async ({ open, host }) => {
  const tabs = [await open()];
  const id = await tabs[0].newSession();
  while (tabs.length < 5) tabs.push(await open(id));
  for (const tab of tabs) {
    await tab.phase('live');
    await tab.recordStreaming();
  }

  await tabs[3].send('/stream 100000 25');
  for (const tab of tabs) {
    await expect.poll(async () => (await tab.streamed()).length).toBeGreaterThan(10);
  }
  await host.stopTurn(id);
  for (const tab of tabs) {
    await tab.idle();
    const [, reply] = await tab.equalsHost(host, id);
    expect(reply.text).toBe(words(reply.text.split(' ').length));
    const streamed = (await tab.streamed()).map((text) => text.trim());
    expect(streamed.filter((text) => !reply.text.startsWith(text))).toEqual([]);
  }
  expect(await host.counts()).toMatchObject({ sockets: 1, follows: 1, sends: 1 });
});

test('the tabs use the kind of worker that the browser has', async ({
  open,
  workers,
  workerMode,
}) => {
  for (const tab of [await open(), await open()]) await tab.online();
  const kinds = (await workers.list()).map(({ type }) => type);
  expect(kinds).toEqual(workerMode === 'fallback' ? ['worker', 'worker'] : ['shared_worker']);
});
