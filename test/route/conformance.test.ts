import { conformance } from 'throughline/testing';
import { afterAll, describe, test } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { chatRoute } from '../../src/worker/hosts/chat-route/index.ts';
import { optionsFor } from './options.ts';
import { startRouteServer } from './server.ts';
import { said } from './support.ts';

describe.for([
  { kind: 'whole', version: 6, resume: false, replyIds: 'empty' },
  { kind: 'last', version: 7, resume: true },
])('the chat-route adapter conforms, on a route that is posted the $kind', async (options) => {
  const server = await startRouteServer(options);
  afterAll(() => server.close());
  const { url } = server;
  const jar = { user: 'ada' };
  let seeded = 0;
  let lost;
  const noticingLoss = (adapter) => ({
    ...adapter,
    connect(listener, signal) {
      signal.addEventListener('abort', () => lost?.resolve());
      return adapter.connect(listener, signal);
    },
  });

  const driver = {
    adapter: () =>
      noticingLoss(
        chatRoute({
          ...optionsFor(server, jar),
          create: ({ id, get }) => get(`${url}/api/chats/${id}`, { method: 'PUT' }),
          stop: ({ id, get }) => get(`${url}/api/chat/${id}/stop`, { method: 'POST' }),
          upload: async ({ file, get }) =>
            (await get(`${url}/api/files`, { method: 'POST', body: file })).url,
          pollEveryMs: 200,
          savesWithinMs: 2000,
        }),
      ),
    seed(id, count) {
      const rows = Array.from({ length: count }, () => said('assistant', `s${++seeded}`, 'Seeded'));
      server.save('ada', id, [...server.chatsOf('ada').get(id).messages, ...rows]);
    },
    prompts: {
      stream: 'stream',
      endless: 'endless',
      permission: 'approve',
      tool: 'locate',
      transient: 'status of the turn',
    },
    supports: {
      clientSessionIds: true,
      lookup: true,
      identity: true,
      rename: true,
      delete: true,
      files: true,
      replace: true,
      messages: true,
      search: true,
    },
    lacks: { cursors: true, unknownSessions: true, runningInList: true },
    delete: (id) => void server.chatsOf('ada').delete(id),
    async disconnect() {
      const { intercept } = server.options;
      server.options.intercept = async (request) => Boolean(request.socket.destroy());
      server.cut();
      // There is no socket, so the network must stay down until a request has failed for good.
      await (lost = deferred()).promise;
      server.options.intercept = intercept;
    },
    async swap() {
      jar.user = 'bob';
      return () => void (jar.user = 'ada');
    },
    timeoutMs: 50_000,
  };
  for (const { name, run } of conformance(driver)) test(name, run);
});
