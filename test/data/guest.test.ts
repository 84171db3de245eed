// The Host as a guest in someone's PostgreSQL: behind a pooler, through a failover, and left idle.
import { queryObjects } from 'node:v8';
import { expect, onTestFinished, test } from 'vitest';
import { createHost, postgres, SINGLE_USER } from '../../server/index.ts';
import { altered, onPostgres, say, serve } from '../server/library.ts';
import { textOf, until } from '../server/support.ts';
import { hasPooler, startNeighbour, startPooler } from './pooler.ts';

async function pooledPlace({ server, url: direct }) {
  const pooler = await startPooler(server);
  onTestFinished(() => pooler.stop());
  const url = pooler.urlOf(direct);
  const neighbour = await startNeighbour(url);
  return { url, neighbour, store: () => postgres(url, { listenUrl: direct }) };
}

/** A turn on one node, whose pieces a client of another must see. */
async function streamAcross(first, second, sessionId) {
  const session = await (await second.as()).open(sessionId);
  await first.host.send({ user: 'ann', sessionId, text: 'go' });
  const turn = await until(() =>
    [first, second].map(({ agent }) => agent.turns.pop()).find(Boolean),
  );
  const row = turn.session.addRow(say(''));
  for (let text = ''; text.length < 5;) {
    row.append(0, 'a');
    text += 'a';
    await until(() => session.upserts().some((one) => textOf(one) === text));
  }
  turn.end();
  await session.idle();
  return session.texts();
}

onPostgres((newPlace) => {
  test.runIf(hasPooler)(
    'through a pooler it works, and its neighbour notices nothing',
    async () => {
      const place = await pooledPlace(await newPlace());
      const [first, second] = await Promise.all([serve(place), serve(place)]);
      expect(await streamAcross(first, second, 's')).toEqual(['go', 'aaaaa']);
      expect([await place.neighbour.stop(), first.errors, second.errors]).toEqual([[], [], []]);
    },
  );

  test.runIf(hasPooler)(
    'a pooler that it cannot listen through is refused, with the cure',
    async () => {
      const place = await newPlace();
      const { url, neighbour } = await pooledPlace(place);
      const opening = createHost({
        store: postgres(url),
        authenticate: SINGLE_USER,
        agent: () => '',
      });
      await expect(opening).rejects.toThrow(/notifications do not arrive.*listenUrl/);
      await neighbour.stop();
      for (let count = 0; count < 20; count++) {
        expect((await place.server.query('SELECT pg_listening_channels()', url)).rows).toEqual([]);
      }
    },
  );

  test("the database's own defaults change nothing", async () => {
    const place = await newPlace();
    const name = new URL(place.url).pathname.slice(1);
    await place.server.query(`
      ALTER DATABASE ${name} SET default_transaction_isolation = serializable;
      ALTER DATABASE ${name} SET search_path = elsewhere`);
    const db = await place.store().open({ leaseMs: 15_000 });
    onTestFinished(() => db.close());
    await db.cluster.renew('node');
    const bump = () => db.writeAtOnce`UPDATE throughline.host SET format = format + 1`;
    const format = async () => (await db.read(({ sql }) => sql`SELECT format FROM host`))[0].format;
    const before = await format();
    await Promise.all(Array.from({ length: 30 }, bump));
    expect(await format()).toBe(before + 30);
    await Promise.all(Array.from({ length: 30 }, () => db.cluster.renew('node')));
  });

  test('connections that a failover has left read-only are dropped, and the cause is told', async () => {
    const place = await newPlace();
    const alter = (how) =>
      place.server.query(`ALTER DATABASE ${new URL(place.url).pathname.slice(1)} ${how}`);
    const { host, errors } = await serve(place, { leaseMs: 600_000 });
    const create = (user) => host.create({ user });
    // Connections keep the setting that they were opened with, as they would keep their server.
    await alter('SET default_transaction_read_only = on');
    const opened = await Promise.allSettled(Array.from({ length: 20 }, (_, n) => create(`u${n}`)));
    expect(opened.map(({ status }) => status)).toContain('rejected');
    await alter('RESET default_transaction_read_only');
    await create('first').catch(() => {});
    await Promise.all(Array.from({ length: 20 }, (_, n) => create(`v${n}`)));
    expect(errors.map(({ message }) => message).join()).toContain('read-only');
  });

  test('an idle node does not grow', async () => {
    let renewals = 0;
    const counted = altered(await newPlace(), ({ cluster }) => ({
      cluster: { ...cluster, renew: (node) => cluster.renew(node).finally(() => renewals++) },
    }));
    await serve(counted, { leaseMs: 60 });
    async function promisesAfter(count) {
      const enough = renewals + count;
      await until(() => renewals >= enough);
      return queryObjects(Promise, { format: 'count' });
    }
    const before = await promisesAfter(10);
    expect((await promisesAfter(200)) - before).toBeLessThan(100);
  });
});
