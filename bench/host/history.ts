// Chats as an app would have stored them, and each store as its driver alone sees it.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Libsql from 'libsql';
import pg from 'pg';
import { Random } from '../../test/sim/random.ts';

const random = new Random(1);
const letter = () => String.fromCharCode(random.int(97, 122));
const WORDS = Array.from({ length: 2000 }, () =>
  Array.from({ length: random.int(2, 9) }, letter).join(''),
);
const TEXTS = Array.from({ length: 1001 }, (_, index) => {
  const words = Array.from({ length: random.int(10, 130) }, () => random.pick(WORDS));
  return `${index % 10 === 0 ? 'Don’t, café: ' : ''}${words.join(' ')}.`;
});

/** Prompts and replies of one row each, with about 450 characters. A tenth are not ASCII. */
export function* history(count) {
  for (let index = 0; index < count; index++) {
    const text = { type: 'text', text: TEXTS[index % TEXTS.length] };
    yield index % 2 === 0
      ? { id: `message-${index}`, role: 'user', parts: [text] }
      : {
          id: `message-${index}`,
          role: 'assistant',
          parts: [{ type: 'step-start' }, { ...text, state: 'done' }],
        };
  }
}

/** Calls `use` with an empty `folder`, and with an empty `database` if the store is PostgreSQL. */
export async function withPlace(postgres, store, use) {
  const folder = await mkdtemp(join(tmpdir(), 'throughline-bench-'));
  const database = store === 'postgres' ? await postgres.createDatabase() : undefined;
  return use({ folder, database }).finally(() => rm(folder, { recursive: true }));
}

/** Calls `use` with a connection to a Host's store, whose commits are as durable as the Host's. */
export async function withDriver({ folder, database }, use) {
  if (database) {
    const client = new pg.Client({ connectionString: database });
    await client.connect();
    await client.query('CREATE SCHEMA IF NOT EXISTS throughline; SET search_path = throughline');
    return use({ client, all: async (text) => (await client.query(text)).rows }).finally(() =>
      client.end(),
    );
  }
  const db = new Libsql(join(folder, 'host.db'));
  db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
  return use({ db, all: async (text) => db.prepare(text).all() }).finally(() => db.close());
}
