import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { createProxyServer } from 'httpxy';
import { UPSTREAM_HEADER } from '../../src/shared/wire/pinned-host.ts';
import { CHILD_PROMPT } from '../../test/hosts/deepseek/index.ts';
import { listen } from '../../test/support/ports.ts';
import { storedText } from '../support/storage.ts';
import { test as base, expect } from './fixtures.ts';

const test = base.extend({
  /**
   * The Host starts a turn within milliseconds of accepting its prompt. To stretch that moment, this
   * proxy can accept a prompt in the Host's words, and hand it over only on `release`.
   */
  async relay({ command, host }, use) {
    const proxy = createProxyServer({ target: new URL(command.url).origin });
    const direct = createProxyServer({ target: host.url });
    const held = [];
    const relay = {
      holding: false,
      /** While it is set, calls skip the command, as they would through a plain proxy. */
      plain: false,
      async release() {
        relay.holding = false;
        for (const { method, payload, rpcId } of held.splice(0))
          await host.rpc(method, payload, rpcId);
      },
    };
    async function serve(request, response) {
      if (relay.plain && request.url.startsWith('/host/api/')) {
        request.url = request.url.slice('/host'.length);
        return direct.web(request, response);
      }
      if (!relay.holding || !request.url.endsWith('/session.prompt')) {
        return proxy.web(request, response);
      }
      const call = await json(request);
      held.push(call);
      const result = { ok: true, value: { accepted: true } };
      response.setHeader(UPSTREAM_HEADER, request.headers[UPSTREAM_HEADER]);
      response.end(JSON.stringify({ type: 'server-response', rpcId: call.rpcId, result }));
    }
    const server = createServer((request, response) => {
      serve(request, response).catch(() => response.destroy());
    }).on('upgrade', (request, socket, head) => {
      proxy.ws(request, socket, {}, head).catch(() => socket.destroy());
    });
    relay.url = `http://127.0.0.1:${await listen(server)}`;
    await use(relay);
    server.close().closeAllConnections();
  },

  serverUrl: ({ relay }, use) => use(relay.url),
});

const summaryOf = async (host, id) =>
  (await host.rpc('session.list')).items.find(({ sessionId }) => sessionId === id);

test('an accepted prompt keeps its row converted through a reconnect to a list that says blank', async ({
  open,
  host,
  network,
  relay,
  workers,
}) => {
  const sender = await open();
  const id = await sender.newSession();
  const tabs = [sender, await open()];
  const blank = async (value) => {
    for (const tab of tabs) await expect(tab.listRow(id)).toHaveAttribute('data-blank', value);
  };
  await blank('true');

  relay.holding = true;
  await sender.send('Held before its turn');
  await expect(sender.pending).toHaveAttribute('data-pending', 'accepted');
  await blank('false');

  network.down();
  await sender.offline();
  // Only a pull can bring this session, so its row proves that the blank list was applied.
  const { sessionId: witness } = await host.rpc('session.create');
  network.up();
  for (const tab of tabs) await expect(tab.listRow(witness)).toBeVisible();
  expect(await summaryOf(host, id)).toMatchObject({ blank: true, running: false });
  await blank('false');

  // That memory is the worker's alone.
  await expect(sender.pending).toHaveAttribute('data-pending', 'lost');
  await workers.kill();
  await blank('true');
  await expect(sender.pending).toContainText('Held before its turn');

  await relay.release();
  await expect(sender.row('You said: Held before its turn')).toBeVisible();
  await blank('false');
  await expect(sender.pending).toHaveCount(0);
  expect(await host.runs('Held before its turn')).toBe(1);
});

test('a session created offline outlives a reload, and its prompt runs once', async ({
  open,
  host,
  network,
}) => {
  const tab = await open();
  await tab.online();
  await tab.shellReady();
  network.down();
  await tab.offline();
  await tab.page.getByRole('button', { name: 'New session' }).click();
  await tab.send('Written on a train');
  const id = await tab.log.getAttribute('data-session-id');
  await tab.page.reload();
  await expect(tab.pending).toHaveAttribute('data-pending', 'waiting');
  await expect(tab.listRow(id)).toHaveAttribute('data-blank', 'true');
  expect(await summaryOf(host, id)).toBeUndefined();

  network.up();
  await expect(tab.row('You said: Written on a train')).toBeVisible();
  await tab.equalsHost(host, id);
  await expect(tab.listRow(id)).toContainText('Scripted title');
  expect(await host.runs('Written on a train')).toBe(1);
});

test('a subagent opens under its parent, and no chunk is stored', async ({ open }) => {
  const tab = await open();
  const id = await tab.newSession();
  await tab.turn('/subagent', 'Subagent done');
  const child = tab.page.locator(`a[data-parent-id=${JSON.stringify(id)}]`);
  await expect(child).toHaveAttribute('data-running', 'false');
  await expect(child).toHaveAttribute('data-blank', 'false');

  await child.click();
  await expect(tab.row(`You said: ${CHILD_PROMPT}`)).toBeVisible();
  await expect(tab.row(CHILD_PROMPT).locator('[data-sender="Parent session"]')).toBeVisible();
  await expect.poll(() => storedText(tab.page)).toContain(`You said: ${CHILD_PROMPT}`);
  expect(await storedText(tab.page)).not.toContain('text-delta');
  await tab.page.reload();
  await tab.phase('live');
  await expect(tab.row(`You said: ${CHILD_PROMPT}`)).toBeVisible();
});

test('a question marks the list, outlives a cut, and is answered from another tab', async ({
  open,
  network,
}) => {
  const asker = await open();
  const id = await asker.newSession();
  await asker.send('/question');
  const other = await open();
  await expect(other.listRow(id)).toHaveAttribute('data-needs-answer', 'true');
  network.down();
  await other.offline();
  network.up();
  await other.online();

  await other.select(id);
  await other.request.getByRole('radio', { name: 'B', exact: true }).check();
  await other.request.getByRole('button', { name: 'Submit answer' }).click();
  for (const tab of [asker, other]) {
    await expect(tab.row('You chose B')).toBeVisible();
    await expect(tab.request).toHaveCount(0);
    await expect(tab.listRow(id)).toHaveAttribute('data-needs-answer', 'false');
  }
});

test('a prompt that the Host accepted and then dropped keeps its text, and runs once on retry', async ({
  open,
  host,
}) => {
  const text = 'Dropped by a shutdown';
  const tab = await open();
  const id = await tab.newSession();
  await tab.send('/permission');
  await expect(tab.request).toBeVisible();
  await tab.send(text);
  await expect(tab.pending).toHaveAttribute('data-pending', 'queued');

  await host.kill('SIGTERM');
  await tab.offline();
  await host.restart();
  await tab.online();
  await tab.page.reload();
  await tab.phase('live');
  await expect(tab.pending).toHaveAttribute('data-pending', 'lost');
  await expect(tab.pending.locator('[data-text]')).toHaveText(text);
  await expect(tab.request).toHaveCount(0);
  expect(await host.runs(text)).toBe(0);

  await tab.pending.getByRole('button', { name: 'Retry' }).click();
  await expect(tab.row(`You said: ${text}`)).toBeVisible();
  await expect(tab.pending).toHaveCount(0);
  await tab.equalsHost(host, id);
  expect(await host.runs(text)).toBe(1);
});

test('behind a plain proxy, which would let the browser run it twice, a prompt waits', async ({
  open,
  host,
  relay,
}) => {
  const text = 'Not through a plain proxy';
  relay.plain = true;
  const tab = await open();
  await tab.newSession();
  await tab.send(text);
  await expect(tab.pending).toContainText('throughline --deepseek');
  await expect(tab.pending).toHaveAttribute('data-pending', 'waiting');
  expect(await host.runs(text)).toBe(0);
});
