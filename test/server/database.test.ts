import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  copyFileSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { expect, test } from 'vitest';
import { SINGLE_USER, sqlite } from '../../server/index.ts';
import { keptToken } from '../../server/token.ts';
import { puppet, serve } from './library.ts';
import { connect, expectCode, scratch, startHost, until } from './support.ts';

// Every later release must open these files. Each was left by a server killed in mid-turn.
const FORMAT_1 = new URL('../fixtures/host-1.db', import.meta.url);
const FORMAT_2 = new URL('../fixtures/host-2.db', import.meta.url);

function folderWith(fixture) {
  const folder = scratch();
  copyFileSync(fixture, join(folder, 'host.db'));
  return folder;
}

test.each([
  [1, FORMAT_1],
  [2, FORMAT_2],
])(
  'a database of format %i opens with its history, queue and memory of prompts',
  async (_, fixture) => {
    const host = await startHost({ data: folderWith(fixture) });
    const { connection, open } = await connect(host.hostUrl);
    const [finished, interrupted] = [await open('finished'), await open('interrupted')];
    expect(await finished.send('Héllo 世界', 'p1')).toBe('stored');
    await until(async () => (await interrupted.texts()).length === 5);
    await interrupted.idle();

    expect(await finished.texts()).toEqual([
      'Héllo 世界',
      'You said: Héllo 世界',
      '/tools 1',
      'I should read the notes before I answer.',
      'Read notes/1.md',
      'Called 1 tool.',
    ]);
    expect(await interrupted.texts()).toEqual([
      '/stream 99 500',
      'word1 word2 word3',
      expect.stringContaining('The server stopped'),
      'From next door',
      'You said: From next door',
    ]);
    const { sender } = (await interrupted.page()).rows[3];
    expect(sender).toEqual({ sessionId: 'finished', name: 'Héllo 世界' });
    expect((await connection.list()).filter(({ blank }) => blank)).toMatchObject([{ id: 'blank' }]);
    await expectCode(connection.create({ id: 'deleted' }), 'gone');
  },
);

test("the first format's data is the single user's, and a prompt that its agent had not seen runs", async () => {
  const folder = folderWith(FORMAT_1);
  new Libsql(join(folder, 'host.db')).exec(
    `UPDATE prompts SET state = 'shown' WHERE state = 'begun'`,
  );
  const agent = puppet();
  const { as } = await serve({ store: () => sqlite(folder) }, { agent });
  const { text, session } = await agent.next();
  expect([text, session.user, typeof session.memory]).toEqual([
    '/stream 99 500',
    SINGLE_USER,
    'string',
  ]);
  expect((await session.rows()).filter(({ role }) => role === 'user')).toHaveLength(1);
  expect(await (await as('ann')).connection.list()).toEqual([]);
});

test.each([
  ['a new database', scratch],
  ['one from the first release', () => folderWith(FORMAT_1)],
])('in a folder that others can read, %s is for its owner alone', async (_, newFolder) => {
  const folder = newFolder();
  chmodSync(folder, 0o755);
  const { open } = await serve({ store: () => sqlite(folder) });
  await (await open()).turn('echo a secret');
  const names = readdirSync(folder);
  expect(names).toContain('host.db-wal');
  expect(names.filter((name) => statSync(join(folder, name)).mode & 0o077)).toEqual([]);
});

test('git takes nothing from a data folder inside a project', async () => {
  const project = scratch();
  const git = (...args) => execFileSync('git', args, { cwd: project, encoding: 'utf8' });
  git('init', '--quiet');
  const { open } = await serve({ store: () => sqlite(join(project, 'data')) });
  await (await open()).turn('echo a secret');
  keptToken(join(project, 'data'));
  expect(git('status', '--porcelain', '--untracked-files=all')).toBe('');
});

test('the text of a deleted session is gone from the file', async () => {
  const folder = scratch();
  const inFileAfter = async (work) => {
    const host = await startHost({ data: folder });
    await work(await connect(host.hostUrl));
    await host.stop();
    // A clean end moves the log into the file.
    await (await sqlite(folder).open()).close();
    return readFileSync(join(folder, 'host.db')).includes('a secret');
  };
  let session;
  const write = async ({ open }) => {
    session = await open();
    await session.turn('a secret, '.repeat(2000));
  };
  expect(await inFileAfter(write)).toBe(true);
  expect(await inFileAfter(({ connection }) => connection.delete(session))).toBe(false);
});

test('a newer format, or a file that is no database, is refused and left as it is', async () => {
  const [newer, other] = [folderWith(FORMAT_1), scratch()];
  new Libsql(join(newer, 'host.db')).exec('PRAGMA user_version = 99');
  writeFileSync(join(other, 'host.db'), 'a shopping list\n'.repeat(100));
  for (const [folder, cause] of [
    [newer, 'a newer release wrote it, in format 99'],
    [other, `${join(other, 'host.db')} is damaged`],
  ]) {
    const before = readFileSync(join(folder, 'host.db'));
    await expect(sqlite(folder).open()).rejects.toThrow(cause);
    expect(readFileSync(join(folder, 'host.db')).equals(before)).toBe(true);
  }
});
