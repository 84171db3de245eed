// The built command with an agent, as a user starts it.
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { WebSocket as NodeSocket } from 'ws';
import { listen } from '../../test/support/ports.ts';
import { App } from '../support/app.ts';
import { startCommand } from '../support/command.ts';
import { browserTest, expect } from '../support/fixtures.ts';
import { storedText, untilStored } from '../support/storage.ts';
import { audit } from './audit.ts';
import { button } from './helpers.ts';

const AGENT = fileURLToPath(new URL('../../dist/server/agents/scripted/main.js', import.meta.url));

const test = browserTest.extend({
  async command({}, use) {
    const data = await mkdtemp(join(tmpdir(), 'throughline-command-'));
    const args = ['--data', data, '--agent', `"${process.execPath}" "${AGENT}"`];
    let running = await startCommand(args);
    await use({
      url: running.url,
      link: () => running.signInUrl,
      token: (await readFile(join(data, 'token'), 'utf8')).trim(),
      async restart({ newToken = false } = {}) {
        await running.stop();
        if (newToken) await rm(join(data, 'token'));
        running = await startCommand(args, { port: running.port });
      },
    });
    await running.stop();
    await rm(data, { recursive: true, force: true });
  },
  serverUrl: ({ command }, use) => use(command.url),
});

const field = (app) => app.page.getByLabel('Token or password');

test('the printed link signs in, through a restart of the browser, until the token changes', async ({
  command,
  network,
  profile,
}) => {
  const requests = [];
  network.tap((_, chunk) => requests.push(...(String(chunk).match(/^[A-Z]+ \/\S*/gm) ?? [])));
  const first = new App(await profile.context.newPage());
  const link = () => command.link().replace(command.url, network.url);
  const used = link();
  await first.page.goto(used);
  const id = await first.newSession();
  await first.turn('Hello');
  const kept = await first.page.evaluate(() =>
    JSON.stringify([navigation.entries().map(({ url }) => url), localStorage, sessionStorage]),
  );
  const cookies = JSON.stringify(await profile.context.cookies());
  expect(kept).not.toContain(new URL(used).hash);
  expect(link()).not.toBe(used);
  expect(requests).toContainEqual(expect.stringContaining('POST /host/sign-in'));
  for (const place of [used, kept, cookies, requests.join(), await storedText(first.page)]) {
    expect(place).not.toContain(command.token);
  }

  await profile.restart();
  await command.restart();
  const app = await profile.open(id);
  await app.turn('Still here');

  await command.restart({ newToken: true });
  await expect(field(app)).toBeFocused();
  await app.page.evaluate((hash) => location.assign(hash), new URL(link()).hash);
  await app.online();
  expect(app.page.url()).not.toContain('#');
});

test('the form takes the screen and the focus, and signing out offline ends the cookie', async ({
  command,
  network,
  open,
}) => {
  const app = await open('some-session');
  const { keyboard } = app.page;
  await expect(field(app)).toBeFocused();
  await expect(app.prompt).toHaveCount(0);
  await keyboard.type('wrong\n');
  await expect(app.page.getByRole('alert')).toHaveText('That token or password is wrong.');
  await audit(app.page);
  await keyboard.insertText(`${command.token} `);
  await keyboard.press('Enter');
  await app.newSession();
  await app.turn('Hello');
  await app.shellReady();
  await app.page.reload();
  await app.phase('live');

  network.down();
  await app.offline();
  await expect(app.row('You said: Hello')).toBeVisible();
  const cause = app.page.getByTitle(/cannot be reached|Cannot open/);
  expect(await cause.getAttribute('title'), 'the key is in no message').not.toMatch(/~\d/);
  await button(app, 'Sign out').click();
  await button(app, 'Sign out and erase').click();
  await expect(app.status).toHaveText('Signed out');
  network.up();
  await button(app, 'Start again').click();
  await expect(field(app)).toBeFocused();
});

async function followLink({ command, network, context }) {
  const app = new App(await context.newPage());
  await app.page.goto(command.link().replace(command.url, network.url));
  return app;
}

test('a token that is being typed never reaches the composer', async ({
  command,
  network,
  context,
  open,
}) => {
  const app = await open('some-session');
  const { keyboard } = app.page;
  await expect(field(app)).toBeFocused();
  network.down();
  await app.offline();
  await keyboard.type('secret\n');
  await expect(app.page.getByRole('alert')).toHaveText('The server cannot be reached.');

  network.up();
  await keyboard.type('half of a');
  await (await followLink({ command, network, context })).online();
  await app.online();
  await keyboard.type(' secret');
  await expect(app.prompt).toHaveValue('');
});

test('a browser that was refused shows no history until it is known to be offline', async ({
  command,
  network,
  context,
}) => {
  const app = await followLink({ command, network, context });
  const id = await app.newSession();
  await app.turn('Hello');
  await untilStored(app.page, id, 'You said: Hello');
  await app.shellReady();
  await app.prompt.pressSequentially('Half a sentence');
  await command.restart({ newToken: true });
  await app.connection('needs-auth');
  await app.page.keyboard.type(' more');
  await expect.soft(field(app)).toHaveValue('');

  network.hold('toHost');
  await app.page.reload();
  await app.connection('connecting');
  await expect(field(app)).toBeVisible();
  await expect(app.log).toHaveCount(0);
  network.down();
  await expect(app.row('Hello')).toBeVisible();

  network.up();
  await expect(field(app)).toBeFocused();
  network.down();
  await button(app, 'Continue offline').click();
  await expect(app.prompt).toHaveValue('Half a sentence');
});

test('a used link says so, and a whole link can be pasted', async ({
  command,
  network,
  context,
  profile,
}) => {
  const used = command.link().replace(command.url, network.url);
  await (await followLink({ command, network, context })).online();
  const app = new App(await profile.context.newPage());
  await app.page.goto(used);
  await expect.soft(app.page.getByRole('alert')).toContainText('link has been used');
  await field(app).fill(` ${command.link()} `);
  await field(app).press('Enter');
  await app.online();
});

test('a sign-out that cannot erase everything says so, and still ends the cookie', async ({
  command,
  network,
  context,
}) => {
  const app = await followLink({ command, network, context });
  await app.newSession();
  await app.turn('Hello');
  await app.page.evaluate(async () => {
    const { name } = (await indexedDB.databases()).find((one) => one.name.includes(':cache:'));
    await new Promise((resolve) => ((window.blocker = indexedDB.open(name)).onsuccess = resolve));
  });
  await button(app, 'Sign out').click();
  await button(app, 'Sign out and erase').click();
  await expect(app.page.getByRole('alert')).toContainText('what is stored may remain');
  await expect(app.page.getByText('have been erased')).toHaveCount(0);
  await button(app, 'Start again').click();
  await expect(field(app)).toBeFocused();
});

test('where IndexedDB never answers, the form asks for the token, and takes it', async ({
  command,
  network,
  context,
}) => {
  await context.addInitScript(() => {
    const open = indexedDB.open.bind(indexedDB);
    indexedDB.open = (name, version) => {
      if (!name.includes('sign-in')) return open(name, version);
      const request = open('other');
      request.addEventListener('success', (event) => event.stopImmediatePropagation());
      return request;
    };
  });
  const app = await followLink({ command, network, context });
  await expect(app.page.getByText('cannot keep a sign-in')).toBeVisible();
  await field(app).fill(command.token);
  await field(app).press('Enter');
  await app.online();
});

/** Runs in a page too. */
const hello = (url, Socket = WebSocket, options = []) =>
  new Promise((resolve) => {
    const socket = new Socket(url, options);
    socket.onopen = () => socket.send('{"id":"1","method":"hello","params":{"protocol":2}}');
    socket.onmessage = ({ data }) => {
      resolve(JSON.parse(data).error?.code ?? 'greeted');
      socket.close();
    };
    socket.onclose = () => resolve('refused');
  });

test('another port gains nothing from the cookie, as a page or as a server', async ({
  command,
  network,
  context,
}) => {
  let path;
  network.tap((_, chunk) => (path = /^GET (\S+\/socket) /.exec(String(chunk))?.[1] ?? path));
  const app = await followLink({ command, network, context });
  const { page } = app;
  await app.online();
  const [bare, keyed] = ['/host/socket', path].map((to) => network.url.replace('http', 'ws') + to);
  expect(await page.evaluate(hello, keyed)).toBe('greeted');

  // Browsers send a machine's cookies to all its ports.
  let cookie;
  const other = createServer(({ headers }, response) => {
    cookie ??= headers.cookie;
    response.end('Another site');
  });
  await page.goto(`http://127.0.0.1:${await listen(other)}/host/anything`);
  other.close().closeAllConnections();
  const replayed = (url) => hello(url, NodeSocket, { headers: { cookie } });
  expect(await replayed(bare)).toBe('needs-auth');
  expect(await replayed(keyed)).toBe('greeted');
  expect(await page.evaluate(hello, keyed)).toBe('refused');
  expect(await page.evaluate(() => document.cookie)).toBe('');
});
