import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { proxyTo } from '../../server/http/proxy.ts';
import { startServer } from '../../server/http/server.ts';
import { PinnedHost } from '../../src/shared/wire/pinned-host.ts';
import { listen } from '../support/ports.ts';
import { http, rawSocket, scratch, until } from './support.ts';

async function setUp(handler) {
  const upstream = createServer(handler);
  const port = await listen(upstream);
  const origin = `http://127.0.0.1:${port}`;
  const backend = proxyTo('kandev', `${origin}/base`);
  const options = { port: 0, bind: '127.0.0.1', allowOrigins: [], appFolder: scratch(), backend };
  const server = await startServer(options);
  onTestFinished(async () => {
    await server.close();
    upstream.close().closeAllConnections();
  });
  return { upstream, port, origin, url: server.url };
}

test.each([{}, { 'idempotency-key': 'k' }])(
  'a request reaches the Host as from its own page, with its credentials: %j',
  async (extra) => {
    const { url, origin } = await setUp((incoming, response) => {
      const { url, headers } = incoming;
      void json(incoming).then((body) => response.end(JSON.stringify({ url, headers, body })));
    });
    const headers = { origin: url, authorization: 'Bearer t', ...extra };
    const reply = await http(url, '/host/a?b', { method: 'POST', headers, body: '"é"' });
    expect(JSON.parse(reply.body)).toMatchObject({
      url: '/base/a?b',
      headers: { origin, host: new URL(origin).host, authorization: 'Bearer t' },
      body: 'é',
    });
    expect(reply.headers['content-security-policy']).toContain('sandbox');
  },
);

test('a 401 comes without the challenge that raises a dialog, on every path', async () => {
  const { url } = await setUp((_, response) => {
    response
      .writeHead(401, { 'www-authenticate': 'Basic', 'access-control-allow-origin': '*' })
      .end();
  });
  for (const options of [
    {},
    { method: 'POST', headers: { 'idempotency-key': 'k' } },
    { headers: { connection: 'upgrade', upgrade: 'websocket' } },
  ]) {
    const { status, headers } = await http(url, '/host/x', options);
    expect(status).toBe(401);
    expect(headers).not.toHaveProperty('www-authenticate');
    expect(headers).not.toHaveProperty('access-control-allow-origin');
  }
});

test('an event stream opens before its first event, and either end closes the other', async () => {
  const streams = [];
  const { url } = await setUp((_, response) => {
    streams.push(response);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  });
  const first = (await fetch(`${url}/host/event`)).body.getReader();
  streams[0].write('data: 1\n\n');
  expect(Buffer.from((await first.read()).value).toString()).toBe('data: 1\n\n');
  await first.cancel();
  await until(() => streams[0].destroyed);

  const second = await fetch(`${url}/host/event`);
  streams[1].destroy();
  await expect(second.text()).rejects.toThrow('terminated');
});

test('a WebSocket carries frames, and either end closes the other', async () => {
  const { url, upstream } = await setUp();
  const sockets = new WebSocketServer({ server: upstream });
  sockets.on('connection', (socket) =>
    socket.on('message', (data) => socket.send(data, { binary: false })),
  );
  const first = await rawSocket(`${url}/host`);
  expect(await first.ask('echo')).toMatchObject({ method: 'echo' });
  first.socket.terminate();
  await until(() => sockets.clients.size === 0);

  const second = await rawSocket(`${url}/host`);
  for (const socket of sockets.clients) socket.terminate();
  await once(second.socket, 'close');
});

test('while the Host is down it answers 502, and it works again when the Host returns', async () => {
  const { url, upstream, port } = await setUp((_, response) => response.end('up'));
  await once(upstream.close(), 'close');
  expect((await http(url, '/host/x')).status).toBe(502);
  const keyed = { method: 'POST', headers: { 'idempotency-key': 'k' } };
  expect((await http(url, '/host/x', keyed)).status).toBe(502);
  await expect(rawSocket(`${url}/host`)).rejects.toThrow('502');
  await listen(upstream, port);
  expect((await http(url, '/host/x')).body).toBe('up');
});

test('a POST that the browser repeats after hanging up reaches the Host once', async () => {
  const waiting = [];
  const { url } = await setUp((_, response) => waiting.push(response));
  const post = (key) => ({ method: 'POST', headers: { 'idempotency-key': key } });
  const first = request(`${url}/host/prompt`, post('a')).on('error', () => {});
  first.end('{}');
  await until(() => waiting.length === 1);
  first.destroy();
  const repeat = http(url, '/host/prompt', post('a'));
  const other = http(url, '/host/prompt', post('b'));
  await until(() => waiting.length === 2);
  waiting.forEach((response, index) => response.end(`run ${index + 1}`));
  expect([(await repeat).body, (await other).body]).toEqual(['run 1', 'run 2']);
});

test.each([{}, { 'idempotency-key': 'k' }])(
  'a page that was connected through an earlier command reaches no other Host: %j',
  async (headers) => {
    const heard = [];
    const [first, second] = await Promise.all(
      ['first', 'second'].map((name) =>
        setUp((_, response) => {
          heard.push(name);
          response.end();
        }),
      ),
    );
    const peer = new PinnedHost(async () => []);
    await peer.request(`${first.url}/host/hello`);
    await expect(
      peer.request(`${second.url}/host/prompt`, { json: {}, headers }),
    ).rejects.toMatchObject({ code: 'offline' });
    expect(heard).toEqual(['first']);
    expect(peer.identify(['user'])).toContain(first.origin);
  },
);
