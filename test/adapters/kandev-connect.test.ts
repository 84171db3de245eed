import '../support/node-globals.ts';
import { createServer } from 'node:http';
import { kandev } from 'throughline/hosts/kandev';
import { expect, onTestFinished, test } from 'vitest';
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
