import { messagesOf, words } from '../support/app.ts';
import { untilStored } from '../support/storage.ts';
import { expect, test } from './fixtures.ts';

const count = (items, text) => items.filter((item) => item.text.trim() === text).length;

test('twelve tabs use the connections of one, and a reply streams to all', async ({
  open,
  network,
}) => {
  const first = await open();
  const id = await first.newSession();
  await first.turn('One tab');
  const ofOne = network.streams().toSorted();
  expect(ofOne).not.toEqual([]);

  const tabs = [first];
  while (tabs.length < 12) tabs.push(await open(id));
  for (const tab of tabs) await tab.phase('live');
  expect(network.streams().toSorted()).toEqual(ofOne);

  for (const tab of tabs) await tab.recordStreaming();
  await tabs[5].send('/stream 110 75');
  for (const tab of tabs) {
    await expect(tab.row(words(110))).toHaveCount(1);
    expect(await tab.streamed()).toContainEqual(expect.stringMatching(/^word1(?!.*word110)/));
  }
  expect(network.streams().toSorted()).toEqual(ofOne);
});

test('a revisit after more than a page of rows reaches every row once', async ({ open, host }) => {
  const tab = await open();
  const id = await tab.newSession();
  await tab.turn('Before leaving');
  await untilStored(tab.page, id, 'You said: Before leaving');
  await tab.newSession();

  await host.seed(id, 130);
  await tab.select(id);
  await tab.phase('live');
  await expect(tab.log).toHaveAttribute('data-has-older', 'true');
  const shown = await tab.equalsHost(host, id);
  expect(shown.length).toBeGreaterThanOrEqual(132);
  expect(shown[0]).toEqual({ role: 'user', text: 'Before leaving' });
});

test('a turn that ends in a session no tab has open is whole and unread offline', async ({
  open,
  host,
  network,
}) => {
  const prompt = '/stream 120 75';
  const tab = await open();
  await tab.shellReady();
  const elsewhere = await tab.newSession();
  const id = await tab.newSession();
  await tab.send(prompt);
  await expect(tab.row(/^word1 word2/)).toBeVisible();
  // The reply outlasts the few seconds for which a session that was left stays followed.
  await tab.select(elsewhere);
  await untilStored(tab.page, id, words(120));

  network.down();
  await tab.page.reload();
  await tab.offline();
  await expect(tab.listRow(id)).toHaveAttribute('data-unread', 'true');
  await tab.select(id);
  await tab.idle();
  const whole = [
    { role: 'user', text: prompt },
    { role: 'agent', text: words(120) },
  ];
  expect(await tab.transcript()).toEqual(whole);
  expect(messagesOf(await host.transcript(id))).toEqual(whole);
  expect(await host.runs(prompt)).toBe(1);
});

test('an offline reload shows everything, and a prompt sent then runs once', async ({
  open,
  host,
  network,
}) => {
  const tab = await open();
  const id = await tab.newSession();
  await tab.turn('Read me offline');
  const online = await tab.equalsHost(host, id);
  await tab.shellReady();
  await untilStored(tab.page, id, 'You said: Read me offline');

  network.down();
  await tab.page.reload();
  await tab.offline();
  await tab.phase('cached');
  await expect(tab.listRow(id)).toBeVisible();
  expect(await tab.transcript()).toEqual(online);

  await tab.send('Typed offline');
  await tab.page.reload();
  await expect(tab.pending).toHaveAttribute('data-pending', 'waiting');
  expect(await host.runs('Typed offline')).toBe(0);

  network.up();
  await expect(tab.row('You said: Typed offline')).toBeVisible();
  await tab.turn('Back online');
  expect(count(await tab.equalsHost(host, id), 'Typed offline')).toBe(1);
  expect(await host.runs('Typed offline')).toBe(1);
});

for (const outage of [true, false]) {
  const how = outage ? 'in an outage' : 'in a cut, with the Host reachable at once';
  test(`a reply lost ${how} causes no second run`, async ({ open, host, network }) => {
    const text = `The reply is lost ${how}`;
    const tab = await open();
    const id = await tab.newSession();
    await tab.turn('Before the loss');

    network.onSend(text, () => network.drop('toClient'), { once: true });
    await tab.send(text);
    await expect.poll(() => host.runs(text)).toBe(1);
    await expect(tab.pending).toHaveAttribute('data-pending', 'sending');
    network.down();
    if (outage) await tab.offline();
    // Without an outage, Chromium itself may repeat an HTTP request whose connection it had reused.
    network.up();

    await expect(tab.row(`You said: ${text}`).first()).toBeVisible();
    await tab.turn('After the loss');
    expect(await host.runs(text)).toBe(1);
    expect(count(await tab.equalsHost(host, id), text)).toBe(1);
    await expect(tab.pending).toHaveCount(0);
  });
}

test('a permission is answered from another tab', async ({ open }) => {
  const asker = await open();
  const id = await asker.newSession();
  await asker.send('/permission');
  await expect(asker.request).toHaveAttribute('data-request', 'permission');

  const other = await open(id);
  await other.request.locator('[data-allows=true]').first().click();
  for (const tab of [asker, other]) {
    await expect(tab.row('Allowed')).toHaveCount(1);
    await expect(tab.request).toHaveCount(0);
    await tab.idle();
  }
});

test('after SIGKILL and a restart the transcript is the Host’s, and no prompt is lost', async ({
  open,
  host,
}) => {
  const prompts = ['Before the crash', '/stream 1500 100', 'Behind the turn', 'While it is down'];
  const tab = await open();
  const id = await tab.newSession();
  await tab.turn(prompts[0]);
  await tab.send(prompts[1]);
  await expect(tab.row(/^word1 word2 word3/)).toBeVisible();
  await tab.send(prompts[2]);
  await expect(tab.log.locator('[data-pending=waiting], [data-pending=sending]')).toHaveCount(0);

  await host.kill();
  await tab.offline();
  await tab.send(prompts[3]);
  await host.restart();
  await tab.online();

  await expect(async () => {
    await tab.idle();
    const items = await tab.items();
    // What is left in the outbox must wait for the user or the Host's queue, not for the engine.
    const head = items.find(({ pending }) => pending);
    expect([undefined, 'uncertain', 'rejected', 'lost', 'queued']).toContain(head?.pending);
    expect(messagesOf(items)).toEqual(messagesOf(await host.transcript(id)));
    expect(prompts.map((text) => count(items, text))).toEqual([1, 1, 1, 1]);
  }).toPass({ intervals: [250], timeout: 90_000 });
  for (const text of prompts) expect(await host.runs(text)).toBeLessThanOrEqual(1);
});
