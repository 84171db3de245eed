import { expect, test } from '../support/fixtures.ts';
import { dumpStorage, storedText } from '../support/storage.ts';

/** Every object, at any depth, that is a summary of the session. */
function summariesIn(value, id) {
  if (typeof value !== 'object' || !value) return [];
  if (value.id === id && 'blank' in value) return [value];
  return Object.values(value).flatMap((inner) => summariesIn(inner, id));
}

test('an accepted prompt keeps its row converted for as long as the worker lives', async ({
  open,
  host,
  network,
  workers,
}) => {
  const sender = await open();
  const id = await sender.newSession();
  const tabs = [sender, await open(id), await open()];
  const expectBlank = async (blank) => {
    for (const tab of tabs) await expect(tab.listRow(id)).toHaveAttribute('data-blank', blank);
  };
  await expectBlank('true');

  await host.holdTurns();
  await sender.send('Held at the Host');
  await expectBlank('false');
  for (const tab of tabs) {
    await tab.listRow(id).evaluate((row, selector) => {
      window.fellBack = false;
      new MutationObserver(() => {
        window.fellBack ||= document.querySelector(selector)?.dataset.blank !== 'false';
      }).observe(document.body, { subtree: true, childList: true, attributes: true });
    }, `a[data-session-id="${id}"]`);
  }

  // Only a list pulled after the reconnect can hold the session that is made meanwhile.
  network.down();
  await sender.offline();
  const marker = await host.createSession({ title: 'Made during the outage' });
  network.up();
  for (const tab of tabs) await expect(tab.listRow(marker)).toBeVisible();
  const summary = (await host.list()).find((each) => each.id === id);
  expect(summary).toMatchObject({ blank: true, running: false });
  for (const tab of tabs) expect(await tab.page.evaluate(() => window.fellBack)).toBe(false);

  await expect.poll(() => storedText(sender.page)).toContain(marker);
  expect(summariesIn(await dumpStorage(sender.page), id)).toMatchObject([
    { blank: true, running: false },
  ]);
  expect(await storedText(sender.page)).not.toMatch(/engage/i);

  await workers.kill();
  await expectBlank('true');
  const later = await host.createSession({ title: 'Made for the new worker' });
  for (const tab of tabs) await expect(tab.listRow(later)).toBeVisible();
  await sender.phase('live');
  await expectBlank('true');

  await host.releaseTurns();
  await expect(sender.row('You said: Held at the Host')).toBeVisible();
  await expectBlank('false');
  expect(await host.runs('Held at the Host')).toBe(1);
});
