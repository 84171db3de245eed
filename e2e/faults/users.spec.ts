// The command serves one person, so a Host with two users is made with the library.
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import sirv from 'sirv';
import { createHost, sqlite } from '../../dist/server/index.js';
import { listen } from '../../test/support/ports.ts';
import { browserTest, expect } from '../support/fixtures.ts';
import { built } from './support/builds.ts';
import { eventually, Tab } from './support/tab.ts';

const test = browserTest.extend({
  /** Each prompt that the agent has run, with its user. */
  runs: ({}, use) => use([]),

  async serverUrl({ runs }, use) {
    const folder = await mkdtemp(join(tmpdir(), 'throughline-users-'));
    const host = await createHost({
      store: sqlite(folder),
      authenticate: ({ token, request }) =>
        /^(?:token of |user=)(\w+)$/.exec(token ?? request.headers.cookie ?? '')?.[1],
      agent({ user, text }) {
        runs.push([user, text]);
        return `Done for ${user}`;
      },
    });
    const server = createServer(sirv(await built('page', 'a')));
    host.attach(server, '/host');
    await use(`http://127.0.0.1:${await listen(server)}`);
    await host.close();
    server.closeAllConnections();
    await once(server.close(), 'close');
    await rm(folder, { recursive: true });
  },
});

test('a chat that one user queued offline waits for them when the token becomes another’s', async ({
  page,
  network,
  runs,
}) => {
  await page.goto('/?manual=true');
  const tab = new Tab(page);
  const listed = () => tab.run(() => sync.sessions.getSnapshot().rows.map(({ id }) => id));
  async function chat(text) {
    const id = await tab.run(() => sync.create());
    await tab.run((sessionId) => show(sessionId), id);
    await tab.send(text);
    return id;
  }
  await tab.run(() => start({ account: 'app', token: 'token of ann' }));
  await tab.online();
  // The open connection stays Ann's. Every attempt after it, however early, is Ben's.
  await tab.run(() => (window.token = 'token of ben'));
  network.down();
  await tab.offline();
  const ofAnn = await chat('Private to Ann');

  network.up();

  await tab.status({ connection: 'online', unsent: 0, unsentElsewhere: 1 });
  await tab.shows({ texts: [], pending: [] });
  const ofBen = await chat('From Ben');
  await tab.shows({ texts: ['From Ben', 'Done for ben'] });
  expect(await listed()).toEqual([ofBen]);
  expect(await tab.run(() => outcome(sync.signOut()))).toMatchObject({ code: 'unsent-prompts' });
  expect(runs).toEqual([['ben', 'From Ben']]);

  await tab.run(() => (window.token = 'token of ann'));
  network.cut();

  await eventually(listed).toEqual([ofAnn]);
  await tab.show(ofAnn);
  await tab.shows({ texts: ['Private to Ann', 'Done for ann'], pending: [] });
  await tab.status({ unsent: 0, unsentElsewhere: 0 });
  expect(runs).toEqual([
    ['ben', 'From Ben'],
    ['ann', 'Private to Ann'],
  ]);
});

test('a page that loads under another’s cookie sees and sends as them, though a connection lives', async ({
  page,
  context,
  runs,
}) => {
  async function load(target, user) {
    await target.goto('/?manual=true');
    const tab = new Tab(target);
    await tab.run((name) => (document.cookie = `user=${name}`), user);
    await tab.run(() => start({ account: 'me' }));
    await tab.online();
    return tab;
  }
  async function chat(tab, text, user) {
    const id = await tab.run(() => sync.create());
    await tab.show(id);
    await tab.send(text);
    await tab.shows({ texts: [text, `Done for ${user}`] });
    return id;
  }
  const listed = (tab) => () => tab.run(() => sync.sessions.getSnapshot().rows.map(({ id }) => id));
  const first = await load(page, 'ann');
  await chat(first, 'From Ann', 'ann');

  const second = await load(await context.newPage(), 'ben');

  const list = () => second.run(() => sync.sessions.getSnapshot());
  await eventually(list).toMatchObject({ phase: 'live', rows: [] });
  await second.online();
  const ofBen = await chat(second, 'From Ben', 'ben');
  await eventually(listed(first)).toEqual([ofBen]);
  expect(runs).toEqual([
    ['ann', 'From Ann'],
    ['ben', 'From Ben'],
  ]);
});
