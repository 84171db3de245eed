import { copyFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { expect, test } from 'vitest';
import { openState } from '../../server/host/state.ts';
import { connect, expectCode, scratch, startHost } from './support.ts';

// Every later release must open this file. It was left by a server killed in mid-turn.
const FORMAT_1 = new URL('../fixtures/host-1.db', import.meta.url);

function folderWith(fixture) {
  const folder = scratch();
  copyFileSync(fixture, join(folder, 'host.db'));
  return folder;
}

test('a database of the first format opens with its history, queue and memory of prompts', async () => {
  const host = await startHost({ data: folderWith(FORMAT_1) });
  const { connection, open } = await connect(host.hostUrl);
  const [finished, interrupted] = [await open('finished'), await open('interrupted')];
  expect(await finished.send('Héllo 世界', 'p1')).toBe('stored');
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
});

test('a newer format, or a file that is no database, is refused and left as it is', () => {
  const [newer, other] = [folderWith(FORMAT_1), scratch()];
  new Libsql(join(newer, 'host.db')).exec('PRAGMA user_version = 2');
  writeFileSync(join(other, 'host.db'), 'a shopping list\n'.repeat(100));
  for (const [folder, cause] of [
    [newer, 'a newer release wrote it, in format 2'],
    [other, 'not a database'],
  ]) {
    const before = readFileSync(join(folder, 'host.db'));
    expect(() => openState(folder)).toThrow(cause);
    expect(readFileSync(join(folder, 'host.db')).equals(before)).toBe(true);
  }
});

test('a streamed reply costs the disk in proportion to its length', () => {
  function bytesWritten(pieces) {
    const folder = scratch();
    const { db, rows, sessions } = openState(folder);
    // With no checkpoint, the log's size is all that was written.
    db.get('PRAGMA wal_autocheckpoint = 0');
    sessions.create('s');
    const log = () => statSync(join(folder, 'host.db-wal')).size;
    const before = log();
    const id = rows.add('s', {
      role: 'agent',
      parts: [{ type: 'text', text: '' }],
      streaming: true,
    });
    for (let i = 0; i < pieces; i++) rows.append('s', id, 'x'.repeat(200));
    rows.settle('s');
    const written = log() - before;
    db.close();
    return written;
  }
  expect(bytesWritten(1000) / bytesWritten(100)).toBeLessThan(12);
});

test('a version does not go back when a power cut loses appends', () => {
  const { db, rows, sessions } = openState(scratch());
  sessions.create('s');
  const id = rows.add('s', { role: 'agent', parts: [{ type: 'text', text: '' }], streaming: true });
  for (const text of 'abc') rows.append('s', id, text);
  const seen = rows.get(id).version;
  db.run('DELETE FROM appends');
  rows.settle('s', { crashed: true });
  expect(rows.get(id).version).toBeGreaterThan(seen);
  db.close();
});
