// What the Host asks of every store.
import { expect, onTestFinished, test } from 'vitest';
import { readSessions } from '../../server/host/data/sessions.ts';
import { commitPieces } from '../../server/host/records/commit.ts';
import { createHost, postgres, SINGLE_USER, sqlite } from '../../server/index.ts';
import { freePort } from '../support/ports.ts';
import { onEachStore, onPostgres, sqlitePlace } from './library.ts';
import { until } from './support.ts';

async function opened(place, leaseMs = 15_000) {
  const db = await place.store().open({ leaseMs });
  onTestFinished(() => db.close());
  return db;
}

const add = ({ sql }, id, number = 1) => sql`INSERT INTO nodes ${[[id, number]]}`;
const all = ({ sql }) => sql`SELECT * FROM nodes ORDER BY id`;

onEachStore((newPlace) => {
  test('a commit and the id outlast a restart, and another database has another id', async () => {
    const place = await newPlace();
    const first = await place.store().open({ leaseMs: 15_000 });
    const id = `'; DROP TABLE nodes; -- $1 ? 世界`;
    await first.write((tx) => add(tx, id, Number.MAX_SAFE_INTEGER));
    await first.close();
    const again = await opened(place);
    expect(await again.read(all)).toEqual([{ id, expires_at: Number.MAX_SAFE_INTEGER }]);
    expect(again.id).toBe(first.id);
    expect((await opened(await newPlace())).id).not.toBe(first.id);
  });

  test('a transaction that fails leaves nothing, and its statements work afterwards', async () => {
    const db = await opened(await newPlace());
    await expect(db.write((tx) => add(tx, 'a').then(() => add(tx, 'a')))).rejects.toThrow(
      /unique/i,
    );
    await db.write((tx) => add(tx, 'b'));
    expect(await db.read(all)).toMatchObject([{ id: 'b' }]);
  });

  test('a read sees one moment', async () => {
    const db = await opened(await newPlace());
    let writing = true;
    const writes = (async () => {
      for (let i = 0; i < 50; i++) await db.write((tx) => add(tx, String(i)));
      writing = false;
    })();
    while (writing) await db.read(async (tx) => expect(await all(tx)).toEqual(await all(tx)));
    await writes;
  });

  test('transactions that lock one name take turns', async () => {
    const db = await opened(await newPlace());
    async function addNext(tx) {
      await tx.lock('count');
      await add(tx, String((await all(tx)).length));
    }
    await Promise.all(Array.from({ length: 20 }, () => db.write(addNext)));
    expect(await db.read(all)).toHaveLength(20);
  });
});

onPostgres((newPlace) => {
  test('nodes that start at once make one database', async () => {
    const place = await newPlace();
    const nodes = await Promise.all(Array.from({ length: 5 }, () => opened(place)));
    expect(new Set(nodes.map(({ id }) => id)).size).toBe(1);
  });

  test('pieces that are committed at once need the lease, and the revision of the last commit', async () => {
    const db = await opened(await newPlace());
    const [session] = await db.write(
      ({ sql }) => sql`
        INSERT INTO sessions (owner, id, updated_at, rev, lease) VALUES ('ann', 's', 0, 7, 'mine')
        RETURNING num`,
    );
    const pieces = ['a', 'b'].map((id) => ({ id, version: 1, edits: [] }));
    const taken = async (lease, rev) =>
      (await commitPieces(db.writeAtOnce, [{ session, lease, rev, pieces }])).get(session.num)?.rev;
    expect(await taken('lost', 7)).toBeUndefined();
    expect(await taken('mine', undefined)).toBeUndefined();
    expect([await taken('mine', 7), await taken('mine', 7)]).toEqual([8, undefined]);
    expect(await db.read(({ sql }) => sql`SELECT rev, row_id FROM pieces ORDER BY row_id`)).toEqual(
      [
        { rev: 8, row_id: 'a' },
        { rev: 8, row_id: 'b' },
      ],
    );
  });

  test('a newer format is refused', async () => {
    const place = await newPlace();
    await (await opened(place)).write(({ sql }) => sql`UPDATE host SET format = 99`);
    await expect(opened(place)).rejects.toThrow('a newer release wrote it, in format 99');
  });

  test('a database that could not hold every script is refused', async () => {
    const { server, url } = await newPlace();
    await server.query('CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0');
    const store = () => postgres(new URL('latin', url).href);
    await expect(opened({ store })).rejects.toThrow('its encoding is LATIN1');
  });

  test('a node that cannot listen for the others says why, and does not start', async () => {
    const { server, url } = await newPlace();
    const address = Object.assign(new URL(url), { username: 'narrow' });
    await server.query('CREATE ROLE narrow LOGIN CONNECTION LIMIT 1');
    await server.query(`ALTER DATABASE ${address.pathname.slice(1)} OWNER TO narrow`);
    const options = { store: postgres(address.href), authenticate: SINGLE_USER, agent: () => '' };
    await expect(createHost(options)).rejects.toThrow(
      'Cannot listen to the PostgreSQL database: too many connections',
    );
  });

  test('a node that stalls inside a transaction loses its locks with its lease', async () => {
    const place = await newPlace();
    const [stalled, other] = [await opened(place, 2000), await opened(place)];
    let [locked, passed] = [false, false];
    const stall = stalled.write(async (tx) => {
      await tx.lock('name');
      locked = true;
      await until(() => passed);
      await add(tx, 'late');
    });
    await until(() => locked);
    await other.write((tx) => tx.lock('name'));
    passed = true;
    await expect(stall).rejects.toThrow(/connection/i);
    expect(await other.read(all)).toEqual([]);
  });
});

test('a wrong address gets one line that names the cause, and not the password', async () => {
  const url = `postgres://me:hunter2@127.0.0.1:${await freePort()}/chats`;
  const error = await postgres(url)
    .open({ leaseMs: 1000 })
    .catch((thrown) => thrown);
  expect(error.message).toMatch(
    /^Cannot use the PostgreSQL database: connect ECONNREFUSED [\d.:]+\.$/,
  );
  expect(() => postgres(undefined)).toThrow('postgres() takes a URL');
  expect(() => sqlite('')).toThrow('sqlite() takes the path');
});

test("a page of sessions is read from an index, with no sorting of all the user's", async () => {
  const db = await opened(await sqlitePlace());
  const plan = [];
  await db.read((tx) => {
    async function sql([first, ...rest], ...values) {
      plan.push(...(await tx.sql([`EXPLAIN QUERY PLAN ${first}`, ...rest], ...values)));
      return [];
    }
    return readSessions({ ...tx, sql }, 'ann', { limit: 10, cursor: '5-5' });
  });
  expect(plan).toEqual([expect.objectContaining({ detail: expect.stringMatching(/^SEARCH/) })]);
});
