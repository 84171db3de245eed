import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { refusal } from '../../server/http/guard.ts';
import { startServer } from '../../server/http/server.ts';
import { http, rawSocket, scratch, startHost } from './support.ts';

async function serve(allowOrigins = []) {
  const root = scratch();
  const appFolder = join(root, 'app');
  mkdirSync(join(appFolder, 'assets'), { recursive: true });
  writeFileSync(join(root, 'secret.txt'), 'secret');
  writeFileSync(join(appFolder, 'index.html'), '<meta name="throughline-host" content="embedded">');
  writeFileSync(join(appFolder, 'sw.js'), 'the service worker');
  writeFileSync(join(appFolder, 'assets/worker-abc.js'), 'the worker');
  const backend = { about: { kind: 'kandev' }, request: ({ url }, response) => response.end(url) };
  const server = await startServer({
    port: 0,
    bind: '127.0.0.1',
    allowOrigins,
    appFolder,
    backend,
  });
  onTestFinished(() => server.close());
  return (path, options) => http(server.url, path, options);
}

test('the page names its Host', async () => {
  const get = await serve();
  for (const path of ['/', '/?x=1', '/index.html']) {
    expect(await get(path)).toMatchObject({
      body: '<meta name="throughline-host" content="kandev">',
      headers: { 'cache-control': 'no-cache', 'content-type': 'text/html; charset=utf-8' },
    });
  }
  expect((await get('/host.json')).body).toBe('{"kind":"kandev"}');
});

test('any other address leads to the page, under whatever prefix a proxy has added', async () => {
  const get = await serve();
  for (const [path, target] of [
    ['/s/a.b', '/agent/?s=a.b'],
    ['/s/a%2Fb/', '/agent/?s=a%2Fb'],
    ['/s/%E0%A4%A', '/agent/?s=%E0%A4%A'],
    ['/hostile', '/agent/'],
    ['//elsewhere/x', '/agent/'],
  ]) {
    const { location } = (await get(path)).headers;
    expect(new URL(location, `http://proxy/agent${path}`).href).toBe(`http://proxy${target}`);
  }
});

test('only hashed assets are cached for good, and workers get the policy too', async () => {
  const get = await serve();
  const [asset, worker] = [await get('/assets/worker-abc.js'), await get('/sw.js')];
  expect(asset.headers['cache-control']).toContain('immutable');
  expect(worker.headers['cache-control']).toBe('no-cache');
  for (const { headers } of [asset, worker, await get('/')]) {
    expect(headers['content-security-policy']).toContain("default-src 'self'");
  }
});

test('a missing file is a 404 that no cache keeps, and nothing outside the app is served', async () => {
  const get = await serve();
  for (const path of [
    '/assets/old',
    '/gone.js',
    '/../secret.txt',
    '/%2e%2e/secret.txt',
    '/%00.js',
  ]) {
    expect(await get(path)).toMatchObject({
      status: 404,
      headers: { 'cache-control': 'no-store' },
    });
  }
  expect((await get('/sw.js', { headers: { range: 'bytes=5-2' } })).status).toBe(200);
});

test('the Host sees its paths without the prefix', async () => {
  const get = await serve();
  expect((await get('/host/a/b?c=%2F')).body).toBe('/a/b?c=%2F');
  expect((await get('/host?c')).body).toBe('/?c');
});

const LOOPBACK = { bind: '127.0.0.1', allowOrigins: ['http://dev.test:5173'] };

test.each([
  [{ host: 'localhost:1' }, true],
  [{ host: '[::1]:2', origin: 'http://[::1]:2' }, true],
  [{ host: '127.0.0.1:3', origin: 'http://dev.test:5173' }, true],
  [{ host: 'dev.test:4', origin: 'http://dev.test:4' }, true],
  [{}, false],
  [{ host: 'rebound.test', origin: 'http://rebound.test' }, false],
  [{ host: '127.0.0.1.rebound.test' }, false],
  [{ host: 'localhost:1; script-src *' }, false],
  [{ host: '0.0.0.0:1' }, false],
  [{ host: 'localhost:1', origin: 'http://localhost:2' }, false],
  [{ host: 'localhost:1', origin: 'null' }, false],
  [{ host: 'localhost:1', origin: 'http://dev.test:5174' }, false],
])('on loopback, %j is let in: %s', (headers, allowed) => {
  expect(refusal(headers, LOOPBACK) === undefined).toBe(allowed);
});

test('beyond loopback any address passes, but no foreign name', () => {
  const access = { bind: '0.0.0.0', allowOrigins: [] };
  expect(refusal({ host: '192.0.2.1:4870' }, access)).toBeUndefined();
  expect(refusal({ host: 'rebound.test:4870' }, access)).toContain('--allow-origin');
});

test('the guard covers the Host and upgrades', async () => {
  const host = await startHost();
  for (const headers of [{ host: 'rebound.test' }, { origin: 'http://other.test' }]) {
    for (const path of ['/host.json', '/host/info']) {
      expect((await http(host.url, path, { headers })).status).toBe(403);
    }
    await expect(rawSocket(host.hostUrl, { headers })).rejects.toThrow('403');
  }
});

test('another site may link to the app, but not to the Host', async () => {
  const get = await serve();
  const headers = { 'sec-fetch-site': 'cross-site' };
  expect((await get('/?s=1', { headers })).status).toBe(200);
  expect((await get('/host/x', { headers })).status).toBe(403);
});

test('an allowed origin passes a preflight and may read replies', async () => {
  const origin = 'http://localhost:5173';
  const get = await serve([origin]);
  const headers = {
    origin,
    'access-control-request-method': 'POST',
    'access-control-request-headers': 'authorization',
  };
  expect(await get('/host/x', { method: 'OPTIONS', headers })).toMatchObject({
    status: 204,
    headers: { 'access-control-allow-headers': 'authorization' },
  });
  const reply = await get('/host/x', { headers: { origin } });
  expect(reply.headers['access-control-allow-origin']).toBe(origin);
});

test('the app loads behind a proxy whose origin is not allowed, and no other site can read it', async () => {
  const get = await serve();
  const page = await get('/', { headers: { origin: 'http://other.test' } });
  expect(page.status).toBe(200);
  expect(page.headers).not.toHaveProperty('access-control-allow-origin');
  expect((await get('/', { headers: { host: 'rebound.test' } })).status).toBe(403);
});
