import { abortable } from '../../../shared/async.ts';
import { hasCode } from '../../../shared/errors.ts';
import { assert, assertEqual } from '../assert.ts';
import { Client } from '../client.ts';
import type { Observer } from '../observer.ts';
import { newPrompt, open, turn } from '../steps.ts';
import type { Case } from '../trial.ts';

/** Each resolves a call that is ready to be made. */
const CALLS: Record<string, (follower: Observer) => Promise<() => Promise<unknown>>> = {
  async send({ client, session }) {
    const route = await client.host.route(session);
    return () => client.host.send(session, newPrompt('For the first Host'), route);
  },
  async create({ client }) {
    return () => client.create();
  },
  async page({ client, session }) {
    return () => client.host.page(session, { limit: 5 });
  },
  async list({ client, session }) {
    return async () => assert(await client.summary(session), 'it gave the other’s sessions');
  },
};

export const identityCases: Case[] = [
  {
    name: 'the identity is the same on every connection, also after a turn and a crash',
    applies: (driver) => driver.supports?.identity,
    async body(trial) {
      const first = await open(trial);
      const { identity } = first.client.host;
      assert(typeof identity === 'string' && identity !== '', 'An identity must be some text.');
      const reached = (await first.client.host.identify?.()) ?? identity;
      assertEqual(reached, identity, '`identify` must name the connection’s own identity.');
      await turn(first, 'Who is there?');
      first.client.link.abort();
      await trial.driver.restart?.();
      const later = await Client.connect(trial);
      assertEqual(later.host.identity, identity, 'The same Host and user must keep one identity.');
    },
  },
  {
    name: 'another Host at the address has another identity, and earlier connections keep out of it',
    applies: (driver) => driver.supports?.identity && driver.swap,
    async body(trial) {
      // A connection for each call, so that none is saved by what an earlier one found out.
      const ready = [];
      for (const [name, prepare] of Object.entries(CALLS)) {
        const follower = await open(trial);
        follower.client.mayClose = true;
        ready.push({ name, client: follower.client, call: await prepare(follower) });
      }
      const swapBack = await trial.driver.swap?.();
      try {
        const other = await Client.connect(trial);
        other.mayClose = true;
        const ids = async () => (await other.list()).map(({ id }) => id).toSorted();
        const before = await ids();
        for (const { name, client, call } of ready) {
          assert(client.host.identity !== other.host.identity, 'Two Hosts share an identity.');
          const reached = await client.host.identify?.().catch(() => undefined);
          assert(reached !== client.host.identity, '`identify` must say who answers now.');
          // A cookie changes hands only while a tab is away, and the engine tells of its return.
          client.host.looking?.(true);
          await abortable(call(), client.link.signal).catch((error: unknown) => {
            const problem = `\`${name}\` must reach the first Host or throw "offline"`;
            assert(hasCode(error, 'offline', 'busy', 'aborted'), `${problem}: ${String(error)}`);
          });
        }
        assertEqual(await ids(), before, 'A call for the first Host changed the other.');
      } finally {
        await swapBack?.();
      }
    },
  },
];
