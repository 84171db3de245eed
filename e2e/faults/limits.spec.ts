import { LIMITS } from '../../src/shared/limits.ts';
import { countSockets, eventually, expect, hostHas, test } from './support/fixtures.ts';

const MIB = 1024 * 1024;
const say = (text) => ({ role: 'agent', parts: [{ type: 'text', text }] });

test('malformed, unknown and oversized rows show as placeholders, live and fetched', async ({
  host,
  id,
  network,
  open,
  deploy,
}) => {
  await deploy('app', 'a');
  const opened = countSockets(network);
  const app = await open(id);
  await app.phase('live');

  await host.addRow(id, say('Before'));
  await host.addRow(id, { role: 'agent', parts: 'not a list' });
  await host.addRow(id, { role: 'agent', parts: [{ type: 'hologram' }] });
  await host.addRow(id, say('x'.repeat(LIMITS.rowChars + 1)));
  await host.addRow(id, say('After'));

  const shown = [/Before/, /cannot be read/, /cannot be shown: hologram/, /too large/, /After/];
  await expect(app.log.locator('[data-row-id]')).toHaveText(shown);
  expect(opened()).toBe(1);

  await app.page.reload();
  await app.phase('live');
  await app.scrollToStart();
  await expect(app.log.locator('[data-row-id]')).toHaveText(shown);
});

test('a 1 MiB prompt and a 4 MiB row arrive unchanged, and are stored', async ({
  host,
  id,
  network,
  openTab,
}) => {
  const tab = await openTab();
  const line = 'Größe, 大きさ 📏\r\n';
  const prompt = `/help ${line.repeat(Math.ceil(MIB / Buffer.byteLength(line)))}`;
  const row = '0123456789abcdef'.repeat(MIB / 4);

  await host.addRow(id, say(row));
  expect(await tab.send(prompt)).toMatchObject({ saved: true });

  await eventually(() => host.runs(prompt)).toBe(1);
  await eventually(() => host.list()).toMatchObject([{ running: false }]);
  await tab.stores(id, [3]);
  await tab.leave();
  network.down();
  await tab.offline();
  await tab.run((sessionId) => show(sessionId), id);
  await tab.pageToStart();
  const { texts } = await tab.snapshot();
  // Not `toBe`, whose report of a difference would be megabytes long.
  expect([texts[0] === row, texts[1] === prompt]).toEqual([true, true]);
});

test('a prompt past the limit is refused, and its text stays in the composer', async ({
  host,
  id,
  open,
  deploy,
}) => {
  await deploy('app', 'a');
  const app = await open(id);
  await app.phase('live');
  const { sends } = await host.counts();
  // Few characters, which are quick to lay out, and many bytes.
  const text = `${'€'.repeat(999)}\n`.repeat(Math.ceil(LIMITS.promptBytes / 2998) + 1);

  await app.prompt.evaluate((field, value) => {
    Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, 'value').set.call(field, value);
    field.dispatchEvent(new Event('input', { bubbles: true }));
  }, text);
  await app.prompt.press('Enter');

  await expect(app.page.getByRole('alert')).toContainText(`limit is ${LIMITS.promptBytes}`);
  expect((await app.prompt.inputValue()) === text).toBe(true);
  await expect(app.pending).toHaveCount(0);
  await hostHas(host, { sends });
});

test('the outbox takes prompts up to its limit, refuses the next, and delivers all in order', async ({
  host,
  id,
  network,
  openTab,
  owner,
}) => {
  const tab = await openTab();
  const count = LIMITS.pendingPrompts;
  expect(count).toBeGreaterThanOrEqual(1000);
  network.down();
  await tab.offline();

  const saved = await tab.run(async (length) => {
    const sent = await Promise.all(Array.from({ length }, (_, n) => session.send(`Prompt ${n}`)));
    return sent.filter((result) => result.saved).length;
  }, count);
  expect(saved).toBe(count);
  expect(await tab.run(() => outcome(session.send('One too many')))).toMatchObject({
    code: 'limit',
  });

  await host.holdTurns();
  await owner.kill();
  const { sends } = await host.counts();
  network.up();

  await expect
    .poll(() => host.counts(), { timeout: 120_000 })
    .toMatchObject({ sends: sends + count });
  await tab.status({ unsent: 0 });
  expect(await host.queued(id)).toEqual(Array.from({ length: count }, (_, n) => `Prompt ${n}`));
});
