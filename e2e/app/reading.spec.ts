import { readFile } from 'node:fs/promises';
import { words } from '../support/app.ts';
import { expect, test } from '../support/fixtures.ts';
import { untilStored } from '../support/storage.ts';
import { audit } from './audit.ts';
import {
  act,
  button,
  hasRows,
  openSession,
  painted,
  say,
  tool,
  top,
  whileAway,
} from './helpers.ts';

const search = (app, text) => app.page.getByRole('searchbox').fill(text);
const hits = (app) => app.page.getByRole('navigation').locator('a.hit');
const home = (app) => app.page.getByRole('link', { name: 'Throughline' }).click();

async function scrollUpTo(app, text) {
  await expect(async () => {
    await app.log.evaluate((log) => log.scrollBy(0, -500));
    await painted(app);
    await expect(app.row(text)).toBeInViewport({ timeout: 1 });
  }).toPass({ intervals: [0] });
  await expect(app.log).toHaveAttribute('data-loading-older', 'false');
  await painted(app);
  return top(app.row(text));
}

const settled = (app) =>
  expect(app.log.locator('[aria-busy=true], [data-unsettled]')).toHaveCount(0);

const standsAt = (app, text, y) =>
  expect.poll(async () => Math.abs((await top(app.row(text))) - y)).toBeLessThan(2);

async function exported(app) {
  const download = app.page.waitForEvent('download');
  await act(app, 'Export as Markdown');
  expect((await download).suggestedFilename()).toBe('Notes.md');
  return readFile(await (await download).path(), 'utf8');
}

test('each session keeps its reading place, also far back and through a reload', async ({
  host,
  open,
}) => {
  const other = await host.createSession({ title: 'Other' });
  const { id, app } = await openSession({ host, open }, (id) => host.seed(id, 300));
  const y = await scrollUpTo(app, 'Row 170');
  await app.select(other);
  await app.select(id);
  await standsAt(app, 'Row 170', y);
  await app.page.reload();
  await standsAt(app, 'Row 170', y);

  await app.turn('Back at the end');
  await expect(app.row('You said: Back at the end')).toBeInViewport();
  await app.select(other);
  await app.select(id);
  await expect(app.row('You said: Back at the end')).toBeInViewport();
});

for (const [what, paragraphs, filler] of [
  ['a reply of 8 KB', 600, ''],
  ['a longer one with formulas', 1500, ' $$\\sum_i^n x^2$$'],
]) {
  test(`the reading place holds at the end of ${what}`, async ({ host, open }) => {
    const other = await host.createSession({ title: 'Other' });
    const line = (index) => `Line ${index + 1}.${index % 50 ? '' : filler}`;
    const { id, app } = await openSession({ host, open }, async (id) => {
      await host.seed(id, 20);
      await host.addRow(
        id,
        say(Array.from({ length: paragraphs }, (_, at) => line(at)).join('\n\n')),
      );
      for (let row = 0; row < 20; row++)
        await host.addRow(id, say(`${'More.\n\n'.repeat(5)}${row}`));
    });
    const last = app.log.getByText(line(paragraphs - 1));
    await expect(app.log.getByText('19', { exact: true })).toBeInViewport();
    await expect(async () => {
      await app.log.evaluate((log) => log.scrollBy(0, -300));
      await painted(app);
      await expect(last).toBeInViewport({ timeout: 1 });
    }).toPass({ intervals: [0] });
    await settled(app);
    await last.evaluate((line) => line.scrollIntoView({ block: 'center' }));
    await painted(app);
    const y = await top(last);
    const isBack = () => expect.poll(async () => Math.abs((await top(last)) - y)).toBeLessThan(2);
    await app.select(other);
    await app.select(id);
    await isBack();
    await app.page.reload();
    await isBack();
  });
}

test.describe('on a slow link', () => {
  test.use({ serviceWorkers: 'block' });

  test('the reading place holds under formulas that are typeset late', async ({ host, open }) => {
    const { app } = await openSession({ host, open }, async (id) => {
      await host.addRow(id, say(`${'$$\\sum_i^n x^2$$\n\n'.repeat(40)}Here`));
      await host.addRow(id, say('More.\n\n'.repeat(20)));
    });
    const here = app.log.getByText('Here', { exact: true });
    await expect(app.log.getByText('More.').last()).toBeInViewport();
    await settled(app);
    await painted(app);
    await here.evaluate((line) => line.scrollIntoView({ block: 'center' }));
    await painted(app);
    const y = await top(here);
    const asked = new Promise((resolve) => void app.page.route('**/typeset*.js', resolve));
    await app.page.reload();
    const typesetter = await asked;
    await painted(app, 75);
    await typesetter.continue();
    await settled(app);
    await expect.poll(async () => Math.abs((await top(here)) - y)).toBeLessThan(2);
  });
});

test('a reconnect does not move the reader, who can then read on to the end', async ({
  host,
  open,
  network,
}) => {
  const { id, app } = await openSession({ host, open }, (id) => host.seed(id, 80));
  let y;
  await whileAway(app, network, async () => {
    y = await scrollUpTo(app, 'Row 30');
    await host.seed(id, 140);
    await app.row('Row 30').evaluate((row) => (window.read = row));
  });
  await expect(app.log).toHaveAttribute('data-has-newer', 'true');
  await app.phase('live');
  await standsAt(app, 'Row 30', y);
  expect(await app.page.evaluate('read.isConnected')).toBe(true);

  const texts = (await app.transcript()).map(({ text }) => text);
  expect(texts).toEqual(Array.from({ length: 220 }, (_, index) => `Row ${index + 1}`));
});

test('a gap is drawn, crossed both ways and marked in an export', async ({
  host,
  open,
  network,
}) => {
  const { id, app } = await openSession({ host, open }, (id) => host.seed(id, 40));
  await whileAway(app, network, () => host.seed(id, 300));
  await expect(app.row('Row 340')).toBeInViewport();
  network.down();
  await app.offline();

  await app.log.press('Home');
  await expect(app.log.locator('[data-gap]')).toContainText('Messages are missing here');
  await audit(app.page);
  await button(app, 'Skip to earlier messages').press('Enter');
  await expect(app.row('Row 40')).toBeInViewport();
  await expect(app.log.locator('[data-gap]')).toBeInViewport();
  await expect(app.log).toBeFocused();
  expect(await exported(app)).toMatch(
    /^# Notes\n.*\nRow 1\n.*\nRow 40\n[-\s]+\S+Messages are missing.*\nRow 241\n.*\nRow 340\n.*stored copy/s,
  );
  await button(app, 'Skip to later messages').click();
  await expect(app.row('Row 241')).toBeInViewport();

  network.up();
  await app.phase('live');
  const whole = await exported(app);
  expect(whole.match(/^Row \d+$/gm)).toEqual(
    Array.from({ length: 340 }, (_, index) => `Row ${index + 1}`),
  );
  expect(whole).not.toContain('[');
});

test('what ends elsewhere is unread in the list and the title, and whole offline', async ({
  host,
  open,
  network,
}) => {
  const { id, app } = await openSession({ host, open });
  await host.holdTurns();
  await app.send('/stream 40 1');
  await home(app);
  await host.releaseTurns();
  await expect(app.listRow(id).getByRole('img', { name: 'Unread' })).toBeVisible();
  await expect(app.page).toHaveTitle('(1) Throughline');
  await audit(app.page);
  await expect(async () => {
    await search(app, '');
    await search(app, 'word40');
    await expect(hits(app)).toHaveCount(1, { timeout: 1000 });
  }).toPass();
  await search(app, '');

  network.down();
  await app.offline();
  await app.select(id);
  await expect(app.row(words(40))).toBeVisible();
  await expect(app.listRow(id)).toHaveAttribute('data-unread', 'false');
  await expect(app.page).toHaveTitle('Notes · Throughline');
});

test('a reply that the connection cut is shown as cut', async ({ host, open, network }) => {
  const { app } = await openSession({ host, open });
  await app.send('/stream 100000 50');
  await expect(app.log).toContainText('word2');
  await whileAway(app, network, async () => {
    await expect(app.log.getByText('Cut off here')).toBeVisible();
    await expect(app.log.locator('[aria-busy=true], .spinner')).toHaveCount(0);
    await audit(app.page);
  });
  await expect(app.log.locator('[data-streaming]')).toBeVisible();
  await expect(app.log).not.toContainText('Cut off here');
});

test('one box searches titles and messages offline, and a hit opens at its row', async ({
  host,
  open,
  network,
}) => {
  const titled = await host.createSession({ title: 'Über Zeppelins' });
  const { app } = await openSession({ host, open }, async (id) => {
    await host.seed(id, 20);
    await host.addRow(id, say(`${'Filler.\n\n'.repeat(60)}The Zéppelin <b>flew</b> over.`));
    await host.seed(id, 20);
    await host.addRow(id, {
      ...tool(),
      parts: [{ type: 'reasoning', text: 'A zeppelin, folded.' }],
    });
    await host.seed(id, 250);
  });
  await button(app, 'Keep offline').click();
  await expect(button(app, 'Keep offline')).toHaveAttribute('aria-pressed', 'true');
  await home(app);
  network.down();
  await app.offline();

  await search(app, 'zeppelin uber');
  await expect(app.page.getByRole('navigation')).toContainText('Found 1 title and 0 messages');
  await expect(app.listRow(titled)).toBeVisible();
  await search(app, 'zeppelin');
  await expect(hits(app).locator('mark')).toHaveText(['zeppelin', 'Zéppelin']);

  await hits(app).last().click();
  await expect(app.log.getByText('The Zéppelin <b>flew</b> over.')).toBeInViewport();
  const marked = () => app.page.evaluate(() => [...CSS.highlights.get('found')].map(String));
  await expect.poll(marked).toEqual(['Zéppelin']);
  await audit(app.page);

  await app.page.getByRole('searchbox').press('ArrowDown');
  await app.page.keyboard.press('ArrowUp');
  await app.page.keyboard.press('Enter');
  await expect(app.log.locator('[data-found]')).toContainText('A zeppelin, folded.');
  await expect(app.log.locator('[data-found]')).toBeInViewport();
  await button(app, 'Jump to latest').click();
  await expect(app.row('Row 292')).toBeInViewport();
});

test('hits follow what is sent and deleted', async ({ host, open }) => {
  const { app } = await openSession({ host, open });
  await search(app, 'zeppelin');
  await expect(app.page.getByRole('navigation')).toContainText('Found');
  await app.turn('A zeppelin');
  await expect(hits(app)).toHaveCount(2);
  await act(app, 'Delete');
  await button(app, 'Delete session').click();
  await expect(hits(app)).toHaveCount(0);
});

test('titles match as messages do', async ({ host, open }) => {
  const titles = {
    "don't": 'Don’t deploy',
    hauptstrasse: 'Hauptstraße',
    PLANI: 'planı',
    東京天気: '東京の天気予報',
  };
  for (const title of Object.values(titles)) await host.createSession({ title });
  const app = await open();
  for (const [query, title] of Object.entries(titles)) {
    await search(app, query);
    await expect(app.page.locator('.session-title')).toHaveText([title]);
  }
});

test('a session to keep waits for a connection, and is ticked only once it is whole', async ({
  host,
  open,
  network,
}) => {
  const { app } = await openSession({ host, open }, (id) => host.seed(id, 350));
  await whileAway(app, network, async () => {
    await button(app, 'Keep offline').click();
    await expect(app.page.getByText('Not whole yet: needs a connection')).toBeVisible();
    await expect(app.page.getByRole('alert')).toHaveCount(0);
    await audit(app.page);
    await host.holdPages();
  });
  await expect(button(app, 'Cancel download')).toBeVisible();
  await host.releasePages();
  await expect(button(app, 'Keep offline')).toHaveAttribute('aria-pressed', 'true');
  network.down();
  await app.scrollToStart();
  await hasRows(app, 350);
});

test('a question and its answer are in the transcript and the export', async ({ host, open }) => {
  const { app } = await openSession({ host, open });
  await app.send('/question');
  const question = await app.request.locator('legend').textContent();
  await app.request.getByRole('radio').last().check();
  await button(app, 'Submit answer').click();
  await expect(app.log.locator('.notice')).toContainText(`${question}\nAnswer: `);
  expect(await exported(app)).toContain(`${question} Answer: `);
});

test('the stored hits come first, and then the Host’s, which open at their row', async ({
  host,
  open,
  network,
}) => {
  const old = await host.createSession({ title: 'Old' });
  await host.addRow(old, say('The old zeppelin'));
  await host.seed(old, 150);
  for (const recent of await host.createSessions(20)) await host.seed(recent, 1);
  const { id, app } = await openSession({ host, open });
  await app.turn('A zeppelin');
  await untilStored(app.page, id, 'You said: A zeppelin');
  network.hold('toClient');
  await search(app, 'zeppelin');
  await expect(hits(app)).toHaveCount(2);
  network.up();
  await expect(hits(app)).toHaveCount(3);
  await expect(app.page.getByRole('navigation')).toContainText('Found 3 messages.');
  await hits(app).last().click();
  await expect(app.row('The old zeppelin')).toBeInViewport();
});

test('replies that are watched as they come are read, on every device', async ({
  host,
  open,
  profile,
  network,
}) => {
  const { id, app } = await openSession({ host, open });
  const other = await profile.open();
  await other.online();
  await whileAway(app, network, async () => {
    for (const text of ['one', 'two', 'three']) await app.send(text);
  });
  await expect(app.row('You said: three')).toBeVisible();
  await app.idle();
  // The list's changes come in order, so this one comes after the end of the last turn.
  await expect(other.listRow(await host.createSession())).toBeVisible();
  for (const device of [app, other]) {
    await expect(device.listRow(id)).toHaveAttribute('data-unread', 'false');
  }
});
