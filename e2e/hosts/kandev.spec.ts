import { untilStored } from '../support/storage.ts';
import { expect, test } from './fixtures.ts';

test('a sibling’s prompt and 156 more rows, added while away, are each reached once', async ({
  open,
  host,
  network,
}) => {
  const prompt = 'Please review my branch';
  const tab = await open();
  const id = await tab.newSession();
  await tab.turn('Before the sibling wrote');
  await untilStored(tab.page, id, 'You said: Before the sibling wrote');
  // A session that was left stays followed for a while, and would hear the rows arrive.
  let away = false;
  network.onSend(`unsubscribe","payload":{"session_id":"${id}"`, () => (away = true));
  await tab.newSession();
  await expect.poll(() => away).toBe(true);

  await host.seedSiblingPrompt(id, prompt, 'Reviewer');
  await host.seed(id, 156);
  const whole = await host.transcript(id);
  let pages = 0;
  network.onSend(`"session_id":"${id}","limit":100`, () => pages++);
  await tab.select(id);
  await tab.phase('live');
  await expect(tab.row(whole.at(-1).text)).toBeVisible();
  // The cached rows lie below a gap, and must not be joined to the page.
  await expect(tab.log).toHaveAttribute('data-row-count', '100');
  expect(pages).toBe(1);

  const items = await tab.items();
  expect(items.filter(({ text, sender }) => sender || text === prompt)).toMatchObject([
    { role: 'user', text: prompt, sender: expect.stringContaining('Reviewer') },
  ]);
  expect(items.map((item) => item.id)).toEqual((await host.messages(id)).map((row) => row.id));
  expect(pages).toBe(2);

  await tab.scrollToStart();
  await expect(tab.row(prompt).locator('[data-sender]')).toBeVisible();
});

test('prompts typed during a turn run apart and in order, though Kandev would merge them', async ({
  open,
  host,
}) => {
  const prompts = ['First in line', 'Second in line', 'Third in line'];
  const tab = await open();
  const id = await tab.newSession();
  await tab.send('/stream 3000 100');
  await expect(tab.row(/^word1 word2/)).toBeVisible();
  for (const text of prompts) await tab.send(text);
  await expect(tab.pending.first()).toHaveAttribute('data-pending', 'queued');
  await expect(tab.pending.last()).toHaveAttribute('data-pending', 'waiting');

  await tab.page.getByRole('button', { name: 'Stop' }).click();
  await expect(tab.row('You said: Third in line')).toBeVisible();
  const asked = (await tab.equalsHost(host, id)).filter(({ role }) => role === 'user');
  expect(asked.slice(1).map(({ text }) => text)).toEqual(prompts);
  expect(await Promise.all(prompts.map(host.runs))).toEqual([1, 1, 1]);
  await expect(tab.pending).toHaveCount(0);
});
