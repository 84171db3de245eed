import { expect } from '../support/fixtures.ts';
import { test } from '../support/served.ts';
import { storedMessages, untilStored } from '../support/storage.ts';

const turns = (...prompts) => prompts.flatMap((text) => [text, `You said: ${text}`]);
const textsIn = async (app) => (await app.transcript()).map(({ text }) => text);

test('another project on the same port gets none of the prompts of the first, and erases nothing', async ({
  command,
  open,
}) => {
  await command.serve('a');
  const app = await open();
  const listed = app.page
    .getByRole('navigation', { name: 'Sessions' })
    .locator('[data-session-id]');
  const keep = app.page.getByRole('button', { name: 'Keep offline' });
  const old = await app.newSession();
  await app.turn('History of A');
  await keep.click();
  await expect(keep).toHaveAttribute('aria-pressed', 'true');
  await untilStored(app.page, old, 'You said: History of A');

  await command.stop();
  await app.offline();
  await app.send('Waits for A');
  await app.page.getByRole('button', { name: 'New session' }).click();
  await expect(app.log).not.toHaveAttribute('data-session-id', old);
  const made = await app.log.getAttribute('data-session-id');
  await app.send('Starts a session on A');

  await command.serve('b');
  await app.online();
  await expect(listed).toHaveCount(0);
  // Whatever was going to leave for B has left by the end of a whole turn there.
  const ofB = await app.newSession();
  await app.turn('Only for B');
  await app.page.reload();
  await app.phase('live');
  await expect(listed).toHaveCount(1);
  expect(await storedMessages(app.page, old)).toEqual(turns('History of A'));

  await command.serve('a');
  await expect(listed).toHaveCount(2);
  await expect(app.listRow(ofB)).toHaveCount(0);
  await app.select(made);
  await expect(app.row('You said: Starts a session on A')).toBeVisible();
  expect(await textsIn(app)).toEqual(turns('Starts a session on A'));
  await app.select(old);
  await expect(app.row('You said: Waits for A')).toBeVisible();
  expect(await textsIn(app)).toEqual(turns('History of A', 'Waits for A'));
  await expect(keep).toHaveAttribute('aria-pressed', 'true');
});
