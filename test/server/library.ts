// The library in this process, on either store, with an agent that the test plays.
import { randomUUID } from 'node:crypto';
import { cpSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createHost, postgres, sqlite } from '../../server/index.ts';
import { deferred } from '../../src/shared/async.ts';
import { startNeighbour, startPooler } from '../data/pooler.ts';
import { listen } from '../support/ports.ts';
import { hasPostgres, startPostgres } from './postgres.ts';
import { connect, scratch, until } from './support.ts';

export const say = (text) => ({ role: 'agent', parts: [{ type: 'text', text }] });

/** A place is one test's data: `store()` opens it, and `backUp()` resolves a way to restore it. */
export async function sqlitePlace() {
  const folder = scratch();
  async function backUp() {
    const copy = scratch();
    cpSync(folder, copy, { recursive: true });
    return async () => {
      rmSync(folder, { recursive: true });
      cpSync(copy, folder, { recursive: true });
    };
  }
  return { folder, store: () => sqlite(folder), backUp };
}

async function postgresPlace(server) {
  const url = await server.createDatabase();
  const name = new URL(url).pathname.slice(1);
  const beside = process.env.POOLED ? await besideAnApp(server, url) : undefined;
  async function backUp() {
    await beside?.leave();
    await server.query(`CREATE DATABASE ${name}_copy TEMPLATE ${name}`);
    return async () => {
      await server.query(`DROP DATABASE ${name} WITH (FORCE)`);
      await server.query(`CREATE DATABASE ${name} TEMPLATE ${name}_copy`);
    };
  }
  return { server, url, store: () => postgres(beside?.url ?? url, { listenUrl: url }), backUp };
}

/** Puts PgBouncer in front of a database, with an app whose answers must not change until it leaves. */
async function besideAnApp(server, direct) {
  const pooler = await startPooler(server);
  const url = pooler.urlOf(direct);
  const neighbour = await startNeighbour(url);
  const leave = async () => expect(await neighbour.stop()).toEqual([]);
  onTestFinished(() => leave().finally(() => pooler.stop()));
  return { url, leave };
}

/** `define` gets a function that makes an empty place. */
export function onPostgres(define) {
  if (!hasPostgres) {
    console.warn('PostgreSQL is not installed, so the tests of the Host on it are left out.');
    return test.skip('on PostgreSQL, which is not installed', () => {});
  }
  describe('on PostgreSQL', () => {
    let server;
    beforeAll(async () => void (server = await startPostgres()), 60_000);
    afterAll(() => server.stop());
    define(() => postgresPlace(server));
  });
}

export function onEachStore(define) {
  describe('on SQLite', () => define(sqlitePlace));
  onPostgres(define);
}

/** Each turn waits in `turns` until the test ends it, or it is aborted. "echo…" answers by itself. */
export function puppet(extra) {
  const turns = [];
  let taken = 0;
  return {
    turns,
    texts: () => turns.map(({ text }) => text),
    next: () => until(() => turns[taken]).finally(() => taken++),
    async run(turn) {
      const { text = '' } = turn.prompt.parts[0];
      if (text.startsWith('echo')) return void turn.session.addRow(say(`re: ${text}`));
      const { promise, resolve, reject } = deferred();
      turn.signal.addEventListener('abort', resolve);
      turns.push({ ...turn, text, end: resolve, fail: reject });
      await promise;
    },
    ...extra,
  };
}

/** A token is its user's name. */
export async function serve(place, { server = createServer(), ...options } = {}) {
  const errors = [];
  const agent = options.agent ?? puppet();
  const host = await createHost({
    store: (place ?? (await sqlitePlace())).store(),
    authenticate: ({ token }) => token,
    onError: (error) => errors.push(error),
    ...options,
    agent,
  });
  host.attach(server);
  const origin = `http://127.0.0.1:${await listen(server)}`;
  const url = `${origin}/host`;
  onTestFinished(async () => {
    await host.close({ drainMs: 0 });
    server.close().closeAllConnections();
  });
  const as = (user = 'ann') => connect(url, user);
  return {
    host,
    agent,
    errors,
    origin,
    url,
    as,
    open: async (id = randomUUID()) => (await as()).open(id),
  };
}

/** A place whose open database passes through `change`. */
export function altered(place, change) {
  const open = async (options) => {
    const db = await place.store().open(options);
    return { ...db, ...change(db) };
  };
  return { store: () => ({ open }) };
}
