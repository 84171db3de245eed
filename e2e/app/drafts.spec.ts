import { expect, test } from '../support/fixtures.ts';
import { openSession } from './helpers.ts';

test('a draft stays with its session and its tab, with the caret at its end', async ({
  host,
  open,
}) => {
  const other = await host.createSession({ title: 'Other' });
  const { id, app } = await openSession({ host, open });
  await app.prompt.fill('Half a');
  await app.select(other);
  await expect(app.prompt).toHaveValue('');
  await app.select(id);
  await app.page.reload();
  await expect(app.prompt).toHaveValue('Half a');

  const second = await open(id);
  await expect(second.prompt).toHaveValue('Half a');
  await second.turn('Something else');
  await app.page.reload();
  await expect(app.prompt).toHaveValue('Half a');
  await app.page.keyboard.type(' thought');
  await expect(app.prompt).toHaveValue('Half a thought');
});

test('a draft that another tab sends is gone everywhere', async ({ host, open }) => {
  const { id, app } = await openSession({ host, open });
  await app.prompt.fill('Once');
  const second = await open(id);
  await expect(second.prompt).toHaveValue('Once');
  await second.prompt.press('Enter');
  await expect(app.row('You said: Once')).toBeVisible();
  await expect(app.prompt).toHaveValue('');
  await app.page.reload();
  await app.phase('live');
  await expect(app.prompt).toHaveValue('');
});

test('a prompt sent as the page reloads does not come back', async ({ host, open }) => {
  const { id, app } = await openSession({ host, open });
  const witness = await open(id);
  await witness.phase('live');
  await app.prompt.fill('Once');
  // From the moment that the prompt leaves for the worker, this page hears and stores nothing.
  await app.page.evaluate(() => {
    const post = Reflect.get(MessagePort.prototype, 'postMessage');
    MessagePort.prototype.postMessage = function (...args) {
      post.apply(this, args);
      if (!JSON.stringify(args[0]).includes('Once')) return;
      Storage.prototype.setItem = Storage.prototype.removeItem = () => {};
    };
  });
  await app.prompt.press('Enter');
  await expect(witness.row('You said: Once')).toBeVisible();
  await app.page.reload();
  await expect(app.row('You said: Once')).toBeVisible();
  await expect(app.prompt).toHaveValue('');
});

test('a draft that version 0.1 stored is kept', async ({ host, open }) => {
  const id = await host.createSession();
  const app = await open();
  const key = `throughline-app:draft:embedded:${id}`;
  await app.page.evaluate((key) => localStorage.setItem(key, 'From before'), key);
  await app.select(id);
  await expect(app.prompt).toHaveValue('From before');
  await app.turn('From before');
  await app.page.reload();
  await app.phase('live');
  await expect(app.prompt).toHaveValue('');
});

test('asks for lasting storage once, when there is first something to lose', async ({
  host,
  open,
  context,
}) => {
  await context.addInitScript(() => {
    window.asked = 0;
    if (isSecureContext) navigator.storage.persist = async () => ++window.asked > 0;
  });
  const { app } = await openSession({ host, open });
  expect(await app.page.evaluate('asked')).toBe(0);
  await app.turn('one');
  await app.turn('two');
  expect(await app.page.evaluate('asked')).toBe(1);
});
