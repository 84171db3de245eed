import { once } from 'node:events';
import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { takeBrowserKey } from '../../server/http/cookies.ts';
import { Gate } from '../../server/http/gate.ts';
import { Guesses } from '../../server/http/guesses.ts';
import { proxyTo } from '../../server/http/proxy.ts';
import { startServer } from '../../server/http/server.ts';
import { keptToken } from '../../server/token.ts';
import { bearer } from '../../src/shared/wire/http.ts';
import { listen } from '../support/ports.ts';
import { http, scratch } from './support.ts';

const TOKEN = 'sésame 🔑 100%';
const KEY = 'a-key-of-this-browser';
const UPGRADE = { connection: 'upgrade', upgrade: 'websocket' };
const basic = (password) => `Basic ${Buffer.from(`opencode:${password}`).toString('base64')}`;

/** A guarded proxy, and what has reached the Host behind it. */
async function serve({ token = TOKEN, kind = 'kandev', allowOrigins = [] } = {}) {
  const reached = [];
  const upstream = createServer((incoming, response) => {
    const { authorization, cookie } = incoming.headers;
    reached.push({ url: incoming.url, authorization, cookie });
    response.end();
  });
  const server = await startServer({
    port: 0,
    bind: '127.0.0.1',
    allowOrigins,
    appFolder: scratch(),
    backend: proxyTo(kind, `http://127.0.0.1:${await listen(upstream)}`),
    gate: new Gate(token, allowOrigins),
  });
  onTestFinished(async () => {
    await server.close();
    upstream.close().closeAllConnections();
  });
  const ask = (path, options) => http(server.url, path, options);
  return {
    url: server.url,
    reached,
    ask,
    status: async (headers, path = `/host/~${KEY}/api`) => (await ask(path, { headers })).status,
    signIn: async (body = token, headers = {}) => {
      const reply = await ask(`/host/sign-in?key=${KEY}`, { method: 'POST', body, headers });
      const set = reply.headers['set-cookie'] ?? [];
      return { status: reply.status, set, cookie: set.map((c) => c.split(';')[0]).join('; ') };
    },
  };
}

test.each(['kandev', 'deepseek', 'opencode'])(
  'without the token, no request or socket reaches %s',
  async (kind) => {
    const { ask, status, reached } = await serve({ kind });
    for (const path of ['/host', '/host?a', '/host/', '/host/info', '/host/sign-in/../api']) {
      for (const method of ['GET', 'POST', 'PUT', 'DELETE', 'OPTIONS', 'HEAD']) {
        const headers = { 'idempotency-key': 'k' };
        expect((await ask(path, { method, headers })).status).toBe(401);
      }
      expect(await status(UPGRADE, path)).toBe(401);
    }
    expect(await status({ authorization: 'Bearer wrong' })).toBe(401);
    expect(await status(UPGRADE, '/host/ws?token=wrong')).toBe(401);
    expect(reached).toEqual([]);
    expect((await ask('/host.json')).status).toBe(200);
  },
);

test('the token is taken as each adapter sends it, and goes no further', async () => {
  const { status, reached } = await serve({ token: 'sésame 🔑' });
  for (const given of ['sésame 🔑', '\ufeffse\u0301same 🔑 ']) {
    expect(await status(bearer(given))).toBe(200);
    expect(await status({ authorization: basic(given) })).toBe(200);
    const query = `?a=%2F+&token=${encodeURIComponent(given)}&b`;
    expect(await status(UPGRADE, `/host/ws${query}`)).toBe(200);
    expect(reached.splice(0)).toEqual([{ url: '/api' }, { url: '/api' }, { url: '/ws?a=%2F+&b' }]);
  }
});

test('the cookie holds no token, and the Host sees only its own login', async () => {
  const { signIn, status, reached } = await serve();
  const { set, cookie } = await signIn(` ${TOKEN}\r\n`);
  expect(decodeURIComponent(cookie)).not.toContain('sésame');
  expect(set[0]).toMatch(/; Max-Age=\d+; HttpOnly; SameSite=Strict$/);

  const headers = { cookie: `a=1; ${cookie}; throughline-proof-9=x`, authorization: 'Bearer pat' };
  expect(await status(headers)).toBe(200);
  expect(await status({ cookie, ...UPGRADE }, `/host/~${KEY}/ws?token=pat`)).toBe(200);
  expect(reached).toEqual([
    { url: '/api', authorization: 'Bearer pat', cookie: 'a=1' },
    { url: '/ws?token=pat' },
  ]);
});

test('a wrong, oversized or abandoned sign-in sets no cookie, and harms nothing', async () => {
  const { signIn, url, ask } = await serve();
  expect((await ask('/host/sign-in', { method: 'POST', body: TOKEN })).status).toBe(400);
  expect(await signIn('wrong')).toMatchObject({ status: 401, set: [] });
  expect(await signIn('x'.repeat(20_000))).toMatchObject({ status: 413, set: [] });
  const cut = request(`${url}/host/sign-in?key=${KEY}`, {
    method: 'POST',
    headers: { 'content-length': 9 },
  });
  cut.write('half', () => cut.destroy());
  await once(cut, 'error');
  expect((await signIn()).status).toBe(204);
});

test('a sign-in outlives a restart, but not a new token or the loss of its cookie or its key', async () => {
  const host = 'localhost:4870';
  const { cookie } = await (await serve()).signIn(TOKEN, { host });
  const [restarted, changed] = [await serve(), await serve({ token: 'another' })];
  expect(await restarted.status({ host, cookie })).toBe(200);
  expect(await changed.status({ host, cookie })).toBe(401);
  expect(await restarted.status({ host })).toBe(401);
  for (const path of ['/host/api', '/host/~/api', `/host/~other-${KEY}/api`]) {
    expect(await restarted.status({ host, cookie }, path)).toBe(401);
  }
});

test('servers on two ports, and two projects on one port, are each signed in by themselves', async () => {
  const [a, sameToken, b] = [await serve(), await serve(), await serve({ token: 'b' })];
  const host = 'localhost:4870';
  const first = await a.signIn(TOKEN, { host });
  expect(await sameToken.status({ host: 'localhost:4871', cookie: first.cookie })).toBe(401);

  const { cookie } = await b.signIn('b', { host, cookie: first.cookie });
  expect([await a.status({ host, cookie }), await b.status({ host, cookie })]).toEqual([200, 200]);
});

test('behind an HTTPS proxy that rewrites the Host header, the cookie is Secure and works', async () => {
  const origin = 'https://agent.test';
  const { signIn, status } = await serve({ allowOrigins: [origin] });
  const { set, cookie } = await signIn(TOKEN, { origin });
  expect(set).toEqual([expect.stringContaining('; Secure')]);
  expect(await status({ cookie })).toBe(200);
});

test('another site’s page gains nothing from the cookie', async () => {
  const { signIn, status, reached } = await serve();
  const { cookie } = await signIn();
  // Another port of this machine is the same site, so the browser does send it.
  const origin = 'http://127.0.0.1:1';
  expect(await status({ cookie, origin })).toBe(403);
  expect(await status({ cookie, origin, ...UPGRADE })).toBe(403);
  expect(await status({ cookie, 'sec-fetch-site': 'same-site' })).toBe(403);
  expect(await status({ cookie, host: 'rebound.test' })).toBe(403);
  expect((await signIn(TOKEN, { origin })).status).toBe(403);
  expect(reached).toEqual([]);
});

test('a link’s code signs in once, and is no token', async () => {
  const gate = new Gate(TOKEN);
  const codes = [];
  codes.push(gate.offerCodes((code) => codes.push(code)));
  const visitor = { headers: { host: 'localhost' }, socket: {} };
  expect(await gate.admits(visitor, codes[0])).toBe(false);
  expect(await gate.signIn(visitor, KEY, codes[0])).toBeDefined();
  expect(await gate.signIn(visitor, KEY, codes[0])).toBeUndefined();
  expect(await gate.signIn(visitor, KEY, codes[1])).toBeDefined();
});

test('a visit to the sign-in URL returns to the app, under any prefix', async () => {
  const { ask } = await serve();
  expect(await ask('/host/sign-in')).toMatchObject({ status: 303, headers: { location: '../' } });
});

test('guesses wait for a wrong one, the newest first, and one whose client left is refused', async () => {
  const guesses = new Guesses();
  const answers = [];
  const guess = async (name, right, destroyed = false) =>
    answers.push([name, await guesses.judge(right, { destroyed })]);
  await Promise.all([
    guess('first', false),
    guess('left', true, true),
    guess('second', false),
    guess('owner', true),
  ]);
  expect(answers).toEqual([
    ['first', false],
    ['owner', true],
    ['second', false],
    ['left', false],
  ]);
});

test('a signed-in browser and a long token do not wait for wrong guesses, but a short token does', async () => {
  for (const [token, order] of [
    ['short', ['cookie', 'wrong', 'token']],
    ['long'.repeat(8), ['cookie', 'token', 'wrong']],
  ]) {
    const gate = new Gate(token);
    const from = (cookie) => {
      const visitor = { url: `/~${KEY}/api`, headers: { host: 'localhost', cookie }, socket: {} };
      takeBrowserKey(visitor);
      return visitor;
    };
    const set = await gate.signIn(from(), KEY, token);
    const answered = [];
    const ask = (name, ...given) => gate.admits(...given).then(() => answered.push(name));
    await Promise.all([
      ask('wrong', from(), 'wrong'),
      ask('cookie', from(set.split(';')[0])),
      ask('token', from(), token),
    ]);
    expect(answered).toEqual(order);
  }
});

test('a kept token is random, stays the same, and is for its owner alone', () => {
  const folder = join(scratch(), 'data');
  const token = keptToken(folder);
  const file = join(folder, 'token');
  expect(token).toMatch(/^[\da-f]{64}$/);
  expect(keptToken(scratch())).not.toBe(token);
  expect(readFileSync(join(folder, '.gitignore'), 'utf8')).toContain('/token\n');
  chmodSync(file, 0o644);
  expect(keptToken(folder)).toBe(token);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('a token file is read as editors save it, and an empty one gets a new token', () => {
  const folder = scratch();
  for (const encoding of ['utf8', 'utf16le']) {
    writeFileSync(join(folder, 'token'), '\ufeffmy sésame \r\n', encoding);
    expect(keptToken(folder)).toBe('my sésame');
  }
  writeFileSync(join(folder, 'token'), '\n');
  expect(keptToken(folder)).toHaveLength(64);
});
