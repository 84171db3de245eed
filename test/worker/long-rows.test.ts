import { expect, test } from 'vitest';
import { opened } from '../support/browser.ts';
import { row, rows, summary } from '../support/puppet-host.ts';

const PIECES = 200;

/** Streams a piece each millisecond onto `start`, and counts the batches that the tab is sent. */
async function stream(start) {
  const { browser, host, tab, session } = await opened((puppet) => {
    puppet.summaries = [summary('s'), summary('t')];
    puppet.store(rows(1, 2));
    puppet.store(rows(1, 2), 't');
  });
  const other = await tab.open('t');
  const before = browser.batches.length;
  let text = start;
  const grow = (fields?) =>
    host.upsert(row(3, { text: (text += '.'), streaming: true, ...fields }));
  for (let piece = 0; piece < PIECES; piece++) {
    grow();
    await browser.wait(1);
  }
  const lag = () => text.length - session.getSnapshot().rows[2].parts[0].text.length;
  return { browser, host, session, other, grow, lag, batches: browser.batches.length - before };
}

test('each piece of a row of ordinary length reaches the tab at once', async () => {
  const { batches, lag } = await stream('a'.repeat(60_000));
  expect(batches).toBe(PIECES);
  expect(lag()).toBe(0);
});

test.each([250_000, 1_000_000])(
  'the text that is compared in a millisecond does not grow with a row of %i characters',
  async (chars) => {
    const { batches } = await stream('a'.repeat(chars));
    expect((batches * chars) / PIECES).toBeLessThan(100_000);
    expect(batches).toBeGreaterThan(10);
  },
);

test('the last piece of a long row shows, though no other follows it', async () => {
  const { browser, grow, lag } = await stream('a'.repeat(1_000_000));
  grow();
  grow();
  await browser.wait(16);
  expect(lag()).toBe(0);
});

test('the end of a long row, other rows and other sessions do not wait', async () => {
  const { browser, host, session, other, grow, lag } = await stream('a'.repeat(1_000_000));
  host.upsert(row(3, { streaming: true }), 't');
  host.upsert(row(4, { streaming: true }));
  await browser.wait();
  expect(other.getSnapshot().rows).toHaveLength(3);
  expect(session.getSnapshot().rows).toHaveLength(4);
  grow({ streaming: false });
  await browser.wait();
  expect(lag()).toBe(0);
});
