// A cached session is left, and gets a sibling's prompt and 156 more rows. The newest page holds
// 100, so the prompt lies in a gap that a careless merge with the cache would hide for good.
// Twenty other sessions change after it, so that no catch-up closes the gap first.
import { expect, test as base } from '../support/fixtures.ts';
import { storedMessages, storedText, untilStored } from '../support/storage.ts';

const SIBLING_PROMPT = 'Please review my branch';

const test = base.extend({
  async left({ open, host, network }, use) {
    const id = await host.createSession({ title: 'Reviewer' });
    const sibling = await host.createSession({ title: 'Planner' });
    await host.seed(id, 40);
    const tab = await open(id);
    await expect(tab.row('Row 40')).toBeVisible();
    await untilStored(tab.page, id, 'Row 40');
    await tab.select(sibling);
    await tab.phase('live');
    await expect.poll(async () => (await host.counts()).follows).toBe(1);

    network.down();
    await tab.offline();
    await host.seedSiblingPrompt(id, SIBLING_PROMPT, sibling);
    await host.seed(id, 156);
    const recent = await host.createSessions(20);
    for (const each of recent) await host.seed(each, 1);
    network.up();
    await tab.phase('live');
    // The first row of each of those, and of the one that was left.
    await expect.poll(async () => (await storedText(tab.page)).match(/Row 1\\"/g).length).toBe(21);
    await expect.poll(async () => (await host.counts()).follows).toBe(1);
    const { pages } = await host.counts();
    await use({ tab, id, fetched: async () => (await host.counts()).pages - pages });
  },
});

/** Its list row is the last, and is drawn only once it is scrolled to. */
async function reopen({ tab, id }) {
  const back = tab.page.getByRole('link', { name: 'Back to sessions' });
  if (await back.isVisible()) await back.click();
  await expect(async () => {
    await tab.page.locator('a[data-session-id]').last().scrollIntoViewIfNeeded();
    expect(await tab.listRow(id).count()).toBe(1);
  }).toPass({ intervals: [50] });
  await tab.select(id);
}

async function expectOnePage({ tab, fetched }, newest, rows = 100) {
  await tab.phase('live');
  await expect(tab.row(newest)).toBeInViewport();
  await expect(tab.log).toHaveAttribute('data-row-count', String(rows));
  await expect(tab.log).toHaveAttribute('data-has-older', 'true');
  expect(await fetched()).toBe(1);
}

async function expectEveryRowOnce({ tab, id }, host) {
  const items = await tab.items();
  expect(items.map((item) => item.id)).toEqual((await host.rows(id)).map((row) => row.id));
  expect(items.filter(({ sender, text }) => sender || text === SIBLING_PROMPT)).toMatchObject([
    { role: 'user', sender: 'Planner', text: SIBLING_PROMPT },
  ]);
}

for (const [screen, viewport] of Object.entries({
  desktop: { width: 1280, height: 720 },
  phone: { width: 375, height: 667 },
})) {
  test.describe(`at ${screen} width`, () => {
    test.use({ viewport });

    test('reopening fetches one page, and scrolling up shows the sibling’s prompt once', async ({
      left,
      host,
    }) => {
      await reopen(left);
      await expectOnePage(left, 'Row 197');
      await expectEveryRowOnce(left, host);
    });
  });
}

test('a live row that lands before the page is read fakes no overlap', async ({
  left,
  host,
  network,
}) => {
  const { tab, id } = left;
  const asked = new Promise((resolve) => {
    network.onSend('"method":"changes"', () => resolve(network.hold('toHost')), { once: true });
  });
  await reopen(left);
  await asked;
  await expect(tab.row('Row 40')).toBeVisible();
  const received = network.bytes.toClient;
  await host.seed(id, 1);
  await expect.poll(() => network.bytes.toClient).toBeGreaterThan(received);
  network.up();

  await expectOnePage(left, 'Row 198');
  await expectEveryRowOnce(left, host);
});

test('a live row that overtakes the page is kept', async ({ left, host }) => {
  const { tab, id } = left;
  await host.holdPages();
  await reopen(left);
  await expect.poll(async () => (await host.counts()).heldPages).toBe(1);
  await expect(tab.row('Row 40')).toBeVisible();
  await host.seed(id, 1);
  await host.releasePages();

  await expectOnePage(left, 'Row 198', 101);
  await expectEveryRowOnce(left, host);
});

test('a reload with the gap on disk still reaches every row', async ({ left, host }) => {
  const { tab, id } = left;
  await reopen(left);
  await expectOnePage(left, 'Row 197');
  await untilStored(tab.page, id, 'Row 197');
  const stored = await storedMessages(tab.page, id);
  expect([stored.includes('Row 40'), stored.includes(SIBLING_PROMPT)]).toEqual([true, false]);

  await tab.page.reload();
  await tab.phase('live');
  await expectEveryRowOnce(left, host);
});

async function expectGap(tab) {
  await tab.offline();
  await expect(tab.row('Row 197')).toBeVisible();
  await expect(async () => {
    await tab.log.evaluate((log) => log.scrollTo({ top: 0, behavior: 'instant' }));
    expect(await tab.log.textContent()).toMatch(/are missing here|Start of the session/);
  }).toPass();
  expect(await tab.log.getAttribute('data-row-count')).toBe('100');
  await expect(tab.log).toContainText('Messages are missing here until you are online');
}

// Online, paging reads stored rows again, which would mend a hole before anyone saw it.
test('offline, the transcript ends at the gap and says so', async ({ left, host, network }) => {
  const { tab, id } = left;
  await host.holdPages();
  await reopen(left);
  await expect(tab.row('Row 40')).toBeVisible();
  await host.releasePages();
  await untilStored(tab.page, id, 'Row 197');
  await tab.shellReady();

  network.down();
  await expectGap(tab);
  // A reload comes back to where the reader was.
  await tab.page.getByRole('button', { name: 'Jump to latest' }).click();
  await expect(tab.row('Row 197')).toBeInViewport();
  await tab.page.reload();
  await expectGap(tab);

  network.up();
  await tab.phase('live');
  await expectEveryRowOnce(left, host);
});
