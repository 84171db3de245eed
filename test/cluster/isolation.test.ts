// Bob knows all of Alice's ids. They must get him exactly what made-up ids do.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createHost, postgres, sqlite } from '../../server/index.ts';
import { hasPostgres, startPostgres } from '../server/postgres.ts';
import { prompt, rawSocket, scratch, textOf, until } from '../server/support.ts';
import { listen } from '../support/ports.ts';

const OPTIONS = [{ id: 'allow', label: 'Allow', allows: true }];

const FILE = Buffer.from('File of alice');
const size = FILE.length;

const count = (client, kind) => client.events().filter(({ type }) => type === kind).length;

const withFile = (ref) => ({
  id: 'with-file',
  parts: [{ type: 'file', id: ref, name: 'a.txt', mediaType: 'text/plain', size, ref }],
});

/** Every request that names something, by method. */
const attempts = ({ session, key, token, promptId, request, rowId, file }) => ({
  follow: [{ session, stream: 'spy' }],
  unfollow: [{ stream: session }],
  page: [{ session }, { session, cursor: key }],
  pageAt: [{ session, key, before: 10, after: 10 }],
  changes: [{ session }, { session, since: token }],
  lookup: [
    { session, prompt: promptId },
    { session: 'own', prompt: promptId },
  ],
  requests: [{ session }],
  send: [
    { session, prompt: prompt('ask', promptId) },
    { session, prompt: prompt('From Bob') },
    { session: 'own', prompt: prompt('From Bob'), from: session },
    { session: 'own', prompt: withFile(file) },
    { session: 'own', prompt: { ...prompt('From Bob'), replaces: { rowId, seen: key } } },
  ],
  withdraw: [
    { session, prompt: promptId },
    { session: 'own', prompt: promptId },
  ],
  get: [
    { session, file, start: 0, length: size },
    { session: 'own', file, start: 0, length: size },
  ],
  put: [
    { session, file, size, start: 0 },
    { session: 'own', file, size, start: 0 },
  ],
  markRead: [{ session, upTo: 1 }],
  rename: [{ session, title: 'Title of bob' }],
  answer: [
    { session, request, answer: { optionId: 'allow' } },
    { session: 'own', request, answer: { optionId: 'allow' } },
  ],
  stop: [{ session }, { session, seen: key }],
  delete: [{ session }],
  /** One of the agent's own methods. */
  configure: [{ sessionId: session }],
});

/** `create`, `list` and `search` have tests of their own. The rest name nothing. */
const OTHER_METHODS = ['create', 'list', 'search', 'hello', 'probe', 'slice'];

test('every method of the protocol is tried', () => {
  const doc = readFileSync(new URL('../../docs/protocol.md', import.meta.url), 'utf8');
  const [table] = /^\| method .*?\n\n/ms.exec(doc);
  const documented = [...table.matchAll(/^\| `(\w+)`/gm)].map(([, name]) => name);
  expect(documented).toContain('send');
  expect([...Object.keys(attempts({})), ...OTHER_METHODS]).toEqual(
    expect.arrayContaining(documented),
  );
});

/** Makes every kind of event. The prompt `ask` keeps its turn running until it is answered. */
function recordingAgent(heard) {
  return {
    takesFiles: true,
    replaces: true,
    async run({ session, prompt: { parts }, signal }) {
      const { user } = session;
      const history = (await session.rows()).map(textOf);
      heard.push({ user, history, memory: session.memory, options: session.options });
      await session.remember(`Memory of ${user}`);
      session.project('note', `Projection of ${user}`);
      const row = session.addRow({ role: 'agent', parts: [{ type: 'text', text: 'Reply' }] });
      await session.rows();
      if (parts[0].text === 'ask') {
        await session.ask({ type: 'permission', title: `For ${user}`, options: OPTIONS }, signal);
      }
      row.append(0, ` to ${user}`);
      await session.rows();
    },
    call: async ({ user }) => void heard.push({ call: user }),
  };
}

let server;
beforeAll(async () => void (server = hasPostgres && (await startPostgres())), 60_000);
afterAll(() => server && server.stop());

const STORES = {
  SQLite: async () => [sqlite(scratch())],
  'two PostgreSQL nodes': async () => {
    const url = await server.createDatabase();
    return [postgres(url), postgres(url)];
  },
};

describe.each(Object.keys(STORES).slice(0, hasPostgres ? 2 : 1))('on %s', (kind) => {
  async function setUp(limits) {
    const heard = [];
    const nodes = [];
    for (const store of await STORES[kind]()) {
      const authenticate = ({ token }) => token;
      const host = await createHost({ store, agent: recordingAgent(heard), authenticate, limits });
      const http = createServer();
      host.attach(http);
      onTestFinished(() => host.close({ drainMs: 0 }).then(() => void http.close()));
      nodes.push({ host, url: `http://127.0.0.1:${await listen(http)}/host` });
    }

    async function join(token, node = nodes[0]) {
      const client = await rawSocket(node.url);
      const hello = await client.ask('hello', { protocol: 2, token });
      async function get(method, params) {
        const { error, result } = await client.ask(method, params);
        expect(error).toBeUndefined();
        return result;
      }
      const summary = async (id) => (await get('list')).find((row) => row.id === id);
      return {
        ...client,
        hello,
        get,
        summary,
        events: () => client.frames.flatMap(({ event }) => event ?? []),
        async open(session, more) {
          await get('create', { session, ...more });
          await get('follow', { session, stream: session });
        },
        send: (session, text, id) => get('send', { session, prompt: prompt(text, id) }),
        idle: (id) => until(async () => !(await summary(id)).running),
        asked: (session) => until(async () => (await get('requests', { session }))[0]),
        texts: async (session) => (await get('page', { session })).rows.map(textOf),
      };
    }

    const alice = await join('alice');
    await alice.open('shared', { title: 'Title of alice', options: { of: 'alice' } });
    await alice.send('shared', 'ask', 'first');
    const { id: request } = await alice.asked('shared');
    await alice.send('shared', 'Queued by alice', 'second');
    const upload = { session: 'shared', file: 'file', size, start: 0 };
    const uploader = await join('alice', nodes[0]);
    uploader.socket.send(FILE);
    expect(await uploader.get('put', upload)).toEqual({ received: size });
    const stateOfAlice = async () => [
      await alice.get('list'),
      await alice.get('changes', { session: 'shared' }),
      await alice.get('requests', { session: 'shared' }),
      await alice.get('lookup', { session: 'shared', prompt: 'second' }),
      await alice.get('put', upload),
    ];
    const before = await stateOfAlice();
    const [, { token, rows }] = before;

    return {
      nodes,
      heard,
      join,
      alice,
      ids: {
        session: 'shared',
        key: rows.at(-1).key,
        token,
        promptId: 'second',
        request,
        rowId: rows[0].id,
        file: 'file',
      },
      /** Her turn still waits for her, and then goes on as if Bob had never been there. */
      expectAliceUntouched: async () => {
        expect(await stateOfAlice()).toEqual(before);
        await alice.get('answer', { session: 'shared', request, answer: { optionId: 'allow' } });
        await until(async () => (await alice.texts('shared')).length === 4);
        await alice.idle('shared');
        const reply = 'Reply to alice';
        expect(await alice.texts('shared')).toEqual(['ask', reply, 'Queued by alice', reply]);
        const hers = heard.filter(({ user }) => user === 'alice');
        expect(JSON.stringify([alice.frames, hers])).not.toMatch(/bob/i);
      },
    };
  }

  test('another user’s ids are answered as unknown ones, and change nothing', async () => {
    const { nodes, heard, join, ids, expectAliceUntouched } = await setUp();
    const madeUp = {
      ...ids,
      session: 'made-up',
      promptId: 'made-up',
      request: 'made-up',
      rowId: 'made-up',
      file: 'made-up',
    };
    for (const node of nodes) {
      const bob = await join('bob', node);
      await bob.open('own');
      async function outcomes(given) {
        const all = [];
        for (const [method, list] of Object.entries(attempts(given))) {
          for (const params of list) {
            const { error, result } = await bob.ask(method, params);
            all.push([method, error?.code, error?.message.replace(given.session, ''), result]);
          }
        }
        return all;
      }
      const tried = await outcomes(ids);
      expect(tried).toEqual(await outcomes(madeUp));
      expect(
        tried.filter(([, code]) => code !== 'gone').map(([name, code]) => [name, code]),
      ).toEqual([
        ['unfollow', undefined],
        ['lookup', undefined],
        ['send', 'rejected'],
        ['send', 'rejected'],
        ['withdraw', undefined],
        ['get', 'rejected'],
        ['put', undefined],
        ['answer', 'not-pending'],
      ]);
      expect((await bob.get('list')).map(({ id }) => id)).toEqual(['own']);
      expect(JSON.stringify(await bob.get('list', { known: {} }))).not.toContain('shared');
      const asBob = { user: 'bob', sessionId: 'shared', text: 'From Bob' };
      await expect(node.host.send(asBob)).rejects.toMatchObject({ code: 'gone' });
      // Nor can a second greeting change whose connection it is.
      await bob.ask('hello', { protocol: 2, token: 'alice' });
      expect(JSON.stringify(bob.frames)).not.toContain('alice');
    }
    expect(heard).toHaveLength(1);
    await expectAliceUntouched();
  });

  test('the same ids make a session of one’s own, and no event crosses over', async () => {
    const { nodes, heard, join, alice, expectAliceUntouched } = await setUp();
    const bob = await join('bob', nodes.at(-1));
    expect(bob.hello.result.identity).not.toBe(alice.hello.result.identity);
    await bob.open('shared', { title: 'Title of bob' });
    expect(await bob.summary('shared')).toMatchObject({ title: 'Title of bob', blank: true });
    await bob.send('shared', 'From Bob', 'first');
    await bob.idle('shared');
    await bob.send('shared', 'ask', 'second');
    // Changes that come close together are reported as one, so each is heard before the next.
    await until(() => count(bob, 'request'));
    await bob.get('stop', { session: 'shared' });
    await until(() => count(bob, 'request-closed'));
    await bob.idle('shared');
    await bob.get('delete', { session: 'shared' });
    expect(heard[1]).toEqual({ user: 'bob', history: ['From Bob'] });
    expect(alice.events().map(({ type }) => type)).not.toContain('deleted');

    // Followed from before Alice's last events until after them.
    await bob.open('own');
    await until(() => bob.events().some(({ summary }) => summary?.id === 'own'));
    const ownDeletions = count(bob, 'deleted');
    await expectAliceUntouched();
    await until(() => count(alice, 'request-closed'));
    await alice.get('delete', { session: 'shared' });
    await bob.send('own', 'From Bob');
    await bob.idle('own');

    const kinds = ['added', 'deleted', 'upsert', 'edit', 'request', 'request-closed', 'gone'];
    for (const client of [alice, bob])
      await until(() => kinds.every((kind) => count(client, kind)));
    expect(count(bob, 'deleted')).toBe(ownDeletions);
    expect(JSON.stringify([bob.frames, heard.filter(({ user }) => user === 'bob')])).not.toContain(
      'alice',
    );
  });

  test('one user at every limit takes nothing from another', async () => {
    const limits = {
      sessions: 2,
      pendingPrompts: 3,
      runningTurns: 1,
      connections: 2,
      fileBytes: size,
    };
    const { join, alice, expectAliceUntouched } = await setUp(limits);
    const bob = await join('bob');
    for (const session of ['shared', 'own']) await bob.open(session);
    await bob.send('shared', 'ask');
    const { id: request } = await bob.asked('shared');
    for (const text of ['Bob 1', 'Bob 2']) {
      expect(await bob.send('own', text)).toEqual({ delivery: 'queued' });
    }
    await bob.get('put', { session: 'own', file: 'file', size, start: 0 });
    expect((await join('bob')).hello.error).toBeUndefined();
    const refusals = [
      await bob.ask('put', { session: 'own', file: 'more', size: 1, start: 0 }),
      await bob.ask('create', { session: 'third' }),
      await bob.ask('send', { session: 'own', prompt: prompt('Bob 3') }),
      (await join('bob')).hello,
    ];
    expect(refusals.map(({ error }) => error?.code)).toEqual(['limit', 'limit', 'limit', 'limit']);

    await expectAliceUntouched();
    await alice.open('another');
    // The end of Alice's turns made no room for Bob's.
    expect(await bob.texts('own')).toEqual([]);
    await bob.get('answer', { session: 'shared', request, answer: { optionId: 'allow' } });
    await until(async () => (await bob.texts('own')).length === 4);
  });

  test('a user’s limits hold for requests that reach all nodes at once', async () => {
    const { nodes, heard, join } = await setUp({ sessions: 6, runningTurns: 2 });
    const ids = Array.from({ length: 12 }, (_, index) => `s${index}`);
    const devices = await Promise.all(ids.map((_, at) => join('bob', nodes[at % nodes.length])));
    await Promise.all(devices.map((bob, at) => bob.ask('create', { session: ids[at] })));
    const created = await devices[0].get('list');
    expect(created).toHaveLength(6);
    const sent = await Promise.all(created.map(({ id }, at) => devices[at].send(id, 'ask')));
    expect(sent.filter(({ delivery }) => delivery === 'stored')).toHaveLength(2);
    await until(() => heard.filter(({ user }) => user === 'bob').length === 2);
  });
});
