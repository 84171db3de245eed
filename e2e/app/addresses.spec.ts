import { once } from 'node:events';
import { createServer } from 'node:http';
import { createProxyServer } from 'httpxy';
import { listen } from '../../test/support/ports.ts';
import { App } from '../support/app.ts';
import { expect, test as base } from '../support/fixtures.ts';
import { untilStored } from '../support/storage.ts';
import { audit } from './audit.ts';
import { say } from './helpers.ts';

const test = base.extend({
  changeOrigin: [false, { option: true }],

  /** Serves the Host under `prefix`. Once `session` is set, it wants that cookie from `/login`. */
  async gateway({ host, changeOrigin }, use) {
    const proxy = createProxyServer({ target: host.url, changeOrigin });
    const sockets = new Set();
    const gateway = {
      prefix: '',
      session: '',
      cut: () => sockets.forEach((socket) => socket.destroy()),
    };
    const admitted = ({ headers }) =>
      !gateway.session || headers.cookie?.includes(`gateway=${gateway.session}`);
    function stripPrefix(request) {
      if (!request.url.startsWith(`${gateway.prefix}/`)) return false;
      request.url = request.url.slice(gateway.prefix.length);
      return true;
    }

    const server = createServer((request, response) => {
      const { pathname, searchParams } = new URL(request.url, gateway.url);
      const next = searchParams.get('next') ?? '/';
      if (pathname === '/login') {
        response.writeHead(200, { 'content-type': 'text/html' });
        response.end(`<a href="/enter?next=${encodeURIComponent(next)}">Enter</a>`);
      } else if (pathname === '/enter') {
        response.writeHead(302, { 'set-cookie': `gateway=${gateway.session}`, location: next });
        response.end();
      } else if (!admitted(request)) {
        response.writeHead(302, { location: `/login?next=${encodeURIComponent(request.url)}` });
        response.end();
      } else if (stripPrefix(request)) proxy.web(request, response).catch(() => response.destroy());
      else response.writeHead(404).end();
    });
    server.on('connection', (socket) => sockets.add(socket));
    server.on('upgrade', (request, socket, head) => {
      if (!admitted(request) || !stripPrefix(request)) socket.destroy();
      else proxy.ws(request, socket, {}, head).catch(() => socket.destroy());
    });
    gateway.url = `http://127.0.0.1:${await listen(server)}`;
    await use(gateway);
    gateway.cut();
    await once(server.close(), 'close');
  },
});

test('works under a path prefix, offline too, whatever a session is called', async ({
  host,
  gateway,
  context,
}) => {
  gateway.prefix = '/agent';
  const id = await host.createSession({ id: '..', title: 'Dots' });
  const app = await App.open(context, `${gateway.url}/agent`);
  await app.select(id);
  await app.turn('Hello');
  await app.shellReady();
  const cdp = await context.newCDPSession(app.page);
  const { manifest } = await cdp.send('Page.getAppManifest');
  expect(manifest.startUrl).toBe(`${gateway.url}/agent/`);

  await untilStored(app.page, id, 'You said: Hello');
  await host.kill();
  await app.page.reload();
  await expect(app.row('You said: Hello')).toBeVisible();
  await expect(app.page.locator('.brand img')).not.toHaveJSProperty('naturalWidth', 0);
});

test('a link of the form /s/<id> opens its session, offline too', async ({
  host,
  network,
  context,
}) => {
  const id = await host.createSession({ id: 'a/b c+d' });
  await host.addRow(id, say('Found'));
  const app = new App(await context.newPage());
  const link = `${network.url}/s/${encodeURIComponent(id)}`;
  await app.page.goto(link);
  await expect(app.row('Found')).toBeVisible();
  await app.shellReady();

  network.down();
  await app.page.goto(link);
  await expect(app.log).toHaveAttribute('data-session-id', id);
});

test('leads to the login of a proxy whose cookie has expired', async ({
  host,
  gateway,
  context,
}) => {
  const id = await host.createSession();
  const app = await App.open(context, gateway.url, id);
  await app.online();
  await app.shellReady();
  gateway.session = 'second';
  gateway.cut();
  await app.page.reload();
  await app.send('Waits for the login');

  const direct = await context.newPage();
  await direct.goto(`${gateway.url}/login`);
  await expect(direct.getByRole('link', { name: 'Enter' })).toBeVisible();
  await direct.close();

  await audit(app.page);
  await app.page.getByRole('link', { name: 'log in again' }).click();
  await app.page.getByRole('link', { name: 'Enter' }).click();
  await app.select(id);
  await expect(app.row('You said: Waits for the login')).toBeVisible();
  await expect(app.page.getByRole('alert')).toHaveCount(0);
});

test.describe('behind a proxy that rewrites the Host header', () => {
  test.use({ changeOrigin: true });

  test('names the flag that lets the page in', async ({ host, gateway, context }) => {
    const app = await App.open(context, gateway.url);
    await expect(app.page.getByRole('alert')).toContainText(`--allow-origin ${gateway.url}`);
    await host.restart({ allowOrigins: [gateway.url] });
    await app.online();
    await expect(app.page.getByRole('alert')).toHaveCount(0);
  });
});
