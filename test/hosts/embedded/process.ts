// The process behind index.ts: the real Host and server, with controls over IPC.
import { randomUUID } from 'node:crypto';
import { openHost } from '../../../server/host/index.ts';
import { hostMethods } from '../../../server/host/methods.ts';
import { startServer } from '../../../server/http/server.ts';
import { tapSockets } from './tap.ts';

const config = JSON.parse(process.argv[2]);
let turnsHeld = false;
const host = openHost({ ...config, mayStart: () => !turnsHeld });
const { db, feed, rows, sessions } = host.state;
const methods = hostMethods(host.state, host.scheduler);
const say = (text) => [{ type: 'text', text }];

function addRow(session, content) {
  const id = rows.add(session, content);
  sessions.touch(session);
  return id;
}

const controls = {
  ...tapSockets(host.sockets),
  addRow,
  createSession: ({ id, title } = {}) => methods.create({ session: id, title }).id,
  createSessions(count) {
    const ids = Array.from({ length: count }, () => randomUUID());
    db.transaction(() => ids.forEach((id) => sessions.create(id)));
    return ids;
  },
  deleteSession: (session) => methods.delete({ session }),
  list: () => sessions.list(),
  rows(session) {
    const pages = [rows.page(session)];
    while (pages[0].older) pages.unshift(rows.page(session, pages[0].older));
    return pages.flatMap((page) => page.rows);
  },
  send: (session, text, { from } = {}) =>
    methods.send({ session, from, prompt: { id: randomUUID(), parts: say(text) } }),
  seed(session, count, { text = 'Row', chars = 0 } = {}) {
    const { n } = db.get('SELECT count(*) AS n FROM rows WHERE session = ?', session);
    db.transaction(() => {
      for (let i = 1; i <= count; i++) {
        const parts = say(`${text} ${n + i}`.padEnd(chars, ' lorem ipsum'));
        rows.add(session, { role: 'agent', parts });
      }
      sessions.touch(session);
    });
  },
  seedSiblingPrompt(session, text, from) {
    const sender = { sessionId: from, name: sessions.get(from).title ?? 'Another session' };
    return addRow(session, { role: 'user', parts: say(text), sender });
  },
  editRow: (session, id, text) => rows.update(session, id, { parts: say(text) }),
  deleteRow(session, id) {
    db.run('DELETE FROM rows WHERE id = ?', id);
    feed.session(session, { type: 'remove', id });
  },
  queued: (session) =>
    db
      .all("SELECT body FROM prompts WHERE session = ? AND state = 'queued' ORDER BY seq", session)
      .map(({ body }) => JSON.parse(body).parts[0].text),
  holdTurns: () => void (turnsHeld = true),
  releaseTurns() {
    turnsHeld = false;
    host.scheduler.wakeAll();
  },
};

process.on('disconnect', () => process.exit());
process.on('message', ({ id, name, args }) => {
  try {
    process.send({ id, result: controls[name](...args) });
  } catch (error) {
    process.send({ id, error });
  }
});

const { url } = await startServer({ ...config, bind: '127.0.0.1', backend: host });
const port = Number(new URL(url).port);
process.send({ id: 'ready', result: { port, controls: Object.keys(controls) } });
