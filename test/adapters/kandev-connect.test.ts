import '../support/node-globals.ts';
import { createServer } from 'node:http';
import { kandev } from 'throughline/hosts/kandev';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { listen } from '../support/ports.ts';

const health = (version) => JSON.stringify({ service: 'kandev', version });

test.each([
  [200, '<!doctype html>', 'incompatible-host', 'not a Kandev server'],
  [200, '{"healthy":true}', 'incompatible-host', 'does not name Kandev'],
  [404, 'Not found', 'incompatible-host', 'answered 404'],
  [200, health('v0.80.2'), 'incompatible-host', 'Kandev v0.80.2'],
  [200, health('v1.0.0'), 'incompatible-host', 'Kandev v1.0.0'],
  [200, health(), 'incompatible-host', 'states no version'],
  [503, health('v0.95.1'), 'offline', '503'],
  [200, health('v0.95.1'), 'offline', '/prefix/ws.'],
])('a server that answers %i %s is %s', async (status, body, code, cause) => {
  const server = createServer((_, response) => response.writeHead(status).end(body));
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${await listen(server)}/prefix/`;
  const adapter = kandev({ url, credentials: async () => 'secret' });
  const error = await adapter.connect({}, new AbortController().signal).catch((error) => error);
  expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
  expect(error.message).not.toContain('secret');
});

/** A Kandev whose socket knows no rows, and whose API answers through `api`. */
async function connectTo(api, token, cookieUser = () => 'u') {
  const payload = { messages: null, has_more: false, user: { id: 'u', created_at: 'then' } };
  const server = createServer(({ url }, response) => {
    if (url === '/health') response.end(health('v0.95.1'));
    else if (url === '/api/v1/user')
      response.end(JSON.stringify({ user: { ...payload.user, id: cookieUser() } }));
    else api(response);
  });
  new WebSocketServer({ server }).on('connection', (socket) =>
    socket.on('message', (data) =>
      socket.send(JSON.stringify({ id: JSON.parse(data).id, type: 'response', payload })),
    ),
  );
  const life = new AbortController();
  onTestFinished(() => life.abort());
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${await listen(server)}`;
  return kandev({ url, credentials: async () => token }).connect({ closed() {} }, life.signal);
}

test('a token in any script reaches Kandev, which can then ask for another', async () => {
  const host = await connectTo((response) => response.writeHead(401).end(), '“пароль” 🔑');
  await expect(host.page({ id: 's' }, { limit: 1 })).rejects.toMatchObject({ code: 'needs-auth' });
});

test.each([
  ['{"error":"task session not found"}', 'gone'],
  ['{"message":"no Route matched with those values"}', 'rejected'],
  ['404 page not found', 'rejected'],
])("only Kandev's own 404 confirms a deletion: %s is %s", async (body, code) => {
  const type = body.startsWith('{') ? 'application/json; charset=utf-8' : 'text/plain';
  const host = await connectTo((response) =>
    response.writeHead(404, { 'content-type': type }).end(body),
  );
  await expect(host.page({ id: 's' }, { limit: 1 })).rejects.toMatchObject({ code });
});

test('once the cookie is another user’s, their 404 is no deletion and the connection ends', async () => {
  const notFound = (response) => response.writeHead(404).end('{"error":"task session not found"}');
  const host = await connectTo(notFound, undefined, () => 'someone else');
  await expect(host.page({ id: 's' }, { limit: 1 })).rejects.toMatchObject({ code: 'offline' });
  await expect(host.probe()).rejects.toThrow('Another Host or user');
});

test('it says who a new request would reach, whoever opened its socket', async () => {
  let user = 'u';
  const host = await connectTo(undefined, undefined, () => user);
  expect(await host.identify()).toBe(host.identity);
  user = 'someone else';
  expect(await host.identify()).toBe(host.identity.replace('"u"', '"someone else"'));
});
