// The two servers, each behind a slow link. `answerElsewhere` runs a turn as another device would,
// and `nextNews` resolves when the server next tells a browser that a turn has ended.
import { createHash } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { mkdtemp } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import Database from 'libsql';
import sirv from 'sirv';
import { createHost, sqlite } from '../../server/index.ts';
import { listen } from '../../test/support/ports.ts';
import { message, reply } from './chats.ts';
import { slowLink } from './link.ts';

const filesIn = (folder) => sirv(folder, { maxAge: 86_400, immutable: true });

/** A chat route that saves as the AI SDK's persistence guide does, with ETags as Express has. */
export async function startRoute(folder, seeded) {
  const chats = new Map(seeded.map((chat) => [chat.id, chat]));
  const events = new EventEmitter();
  const files = filesIn(folder);
  const requests = [];

  async function turn(id, messages, write?) {
    let [replyId, text] = ['', ''];
    for await (const chunk of reply(messages.at(-1).parts.at(-1).text)) {
      write?.(`data: ${JSON.stringify(chunk)}\n\n`);
      replyId ||= chunk.messageId;
      text += chunk.delta ?? '';
    }
    const answer = {
      id: replyId,
      role: 'assistant',
      parts: [{ type: 'text', text, state: 'done' }],
    };
    chats.set(id, { id, title: id, updatedAt: Date.now(), messages: [...messages, answer] });
  }

  async function post(request, response) {
    const { id, messages } = await json(request);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    await turn(id, messages, (text) => response.write(text));
    response.end('data: [DONE]\n\n');
  }

  function read(path) {
    if (path === '/api/me') return { id: 'me' };
    if (path !== '/api/chats') return chats.get(path.split('/')[3])?.messages ?? [];
    events.emit('news');
    return Array.from(chats.values(), ({ id, title, updatedAt }) => ({ id, title, updatedAt }));
  }

  const server = createServer((request, response) => {
    if (!request.url.startsWith('/api/')) return files(request, response);
    requests.push(`${request.method} ${request.url}`);
    if (request.method === 'POST') return void post(request, response);
    const body = JSON.stringify(read(request.url));
    const etag = `"${createHash('sha1').update(body).digest('hex')}"`;
    if (request.headers['if-none-match'] === etag) response.writeHead(304).end();
    else response.writeHead(200, { 'content-type': 'application/json', etag }).end(body);
  });
  const link = await slowLink(await listen(server));
  return {
    link,
    requests,
    nextNews: () => once(events, 'news'),
    answerElsewhere: (id, text) =>
      turn(id, [...chats.get(id).messages, message(crypto.randomUUID(), 'user', text)]),
    close() {
      link.close();
      server.close().closeAllConnections();
    },
  };
}

/** Importing 20,000 chats would take minutes, so those with no messages are written directly. */
async function seedStore(folder, user, seeded) {
  const host = await createHost({ store: sqlite(folder), authenticate: () => user, agent: reply });
  for (const { id, ...chat } of seeded.filter(({ messages }) => messages.length > 0)) {
    await host.import({ user, sessionId: id, ...chat });
  }
  await host.close();
  const db = new Database(join(folder, 'host.db'));
  const insert = db.prepare(
    'INSERT INTO sessions (owner, id, title, blank, updated_at) VALUES (?, ?, ?, 0, ?)',
  );
  db.exec('BEGIN');
  for (const { id, title, updatedAt, messages } of seeded) {
    if (messages.length === 0) insert.run(user, id, JSON.stringify(title), updatedAt);
  }
  db.exec('COMMIT');
  db.close();
  return folder;
}

/** The embedded Host, on SQLite. */
export async function startHost(folder, seeded) {
  const user = 'me';
  const events = new EventEmitter();
  const host = await createHost({
    store: sqlite(await seedStore(await mkdtemp(join(folder, '../host-')), user, seeded)),
    authenticate: () => user,
    agent: ({ text }) => reply(text),
    onTurnEnd: () => void events.emit('news'),
  });
  const server = createServer(filesIn(folder));
  host.attach(server);
  const link = await slowLink(await listen(server));
  const nextNews = () => once(events, 'news');
  return {
    link,
    nextNews,
    answerElsewhere: (sessionId, text) =>
      Promise.all([nextNews(), host.send({ user, sessionId, text })]),
    async close() {
      link.close();
      await host.close();
      server.close().closeAllConnections();
    },
  };
}
