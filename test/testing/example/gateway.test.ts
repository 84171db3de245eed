import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import '../../support/node-globals.ts';
import { listen } from '../../support/ports.ts';
import { chatBackend } from './adapter.ts';

test.each(['404 page not found', '{"message":"no Route matched"}'])(
  'the documented adapter takes no gateway’s 404 for a deletion: %s',
  async (body) => {
    const server = createServer((_, response) => response.writeHead(404).end(body));
    const sockets = new WebSocketServer({ server });
    const life = new AbortController();
    onTestFinished(() => {
      life.abort();
      sockets.close();
      server.close().closeAllConnections();
    });
    const host = await chatBackend(`http://127.0.0.1:${await listen(server)}`).connect(
      {},
      life.signal,
    );
    await expect(host.follow({ id: 'kept' }, () => {}, life.signal)).rejects.toMatchObject({
      code: 'host-error',
    });
  },
);
