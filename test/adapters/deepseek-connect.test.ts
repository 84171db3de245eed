import '../support/node-globals.ts';
import { createServer } from 'node:http';
import { deepseek } from 'throughline/hosts/deepseek';
import { expect, onTestFinished, test } from 'vitest';
import { Rpc } from '../../src/worker/hosts/deepseek/rpc.ts';
import { listen } from '../support/ports.ts';

async function serve(status, body) {
  const server = createServer((_, response) => response.writeHead(status).end(body));
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${await listen(server)}`;
}

async function connectTo(status, body, options) {
  const url = await serve(status, body);
  return deepseek({ url, ...options }).connect({}, new AbortController().signal);
}

const described = (version) => JSON.stringify({ result: { ok: true, value: { version } } });

test.each([
  ['a web page', 200, '<!doctype html>', 'did not answer with JSON'],
  ['another API', 200, '{"healthy":true}', 'reply cannot be read'],
  ['a wrong path', 404, 'no such page', '404: no such page'],
  ['a refused origin', 403, 'forbidden', 'its own origin'],
  ['another version', 200, described('0.2.0'), 'reports version 0.2.0'],
])(
  '%s is named as the cause, beside the release that is spoken',
  async (_, status, body, cause) => {
    const error = await connectTo(status, body).catch((error) => error);
    expect(error.code).toBe('incompatible-host');
    expect(error.message).toContain('DeepSeek Harness 0.1.0-rc.8');
    expect(error.message).toContain(cause);
  },
);

test.each([
  ['token', async () => 'old'],
  ['cookie', undefined],
])('a refused %s needs auth', async (_, credentials) => {
  await expect(connectTo(401, '', { credentials })).rejects.toMatchObject({ code: 'needs-auth' });
});

test.each([
  ['a gateway without its Host', 502, ''],
  ['a Host whose sockets do not open', 200, described('0.0.1')],
])('%s is offline', async (_, status, body) => {
  await expect(connectTo(status, body)).rejects.toMatchObject({ code: 'offline' });
});

test('a token in any script reaches the proxy, which can then ask for another', async () => {
  const credentials = async () => '“пароль” 🔑';
  await expect(connectTo(401, '', { credentials })).rejects.toMatchObject({ code: 'needs-auth' });
});

// A proxy may answer 409 to the browser's repeat of a prompt whose first copy it has forwarded.
test.each([
  [409, 'host-error'],
  [408, 'host-error'],
  [413, 'rejected'],
])('a prompt that is answered with %i is %s', async (status, code) => {
  const rpc = new Rpc({ url: await serve(status, '') }, new AbortController().signal);
  await expect(rpc.call('session.prompt', {}, 'p')).rejects.toMatchObject({ code });
});
