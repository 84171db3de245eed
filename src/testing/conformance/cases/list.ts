import { childOf, ignore } from '../../../shared/async.ts';
import { assert, assertEqual, assertFails } from '../assert.ts';
import { Client } from '../client.ts';
import { Observer } from '../observer.ts';
import { finished, open, send, turn } from '../steps.ts';
import type { Case, Trial } from '../trial.ts';

function assertGone(trial: Trial, client: Client, id: string, what: string): Promise<void> {
  return assertFails(
    client.host.follow({ id }, ignore, childOf(trial.signal).signal),
    'gone',
    what,
  );
}

export const listCases: Case[] = [
  {
    name: 'a new session is listed as blank, and is not blank after a turn',
    async body(trial) {
      const follower = await open(trial);
      const { client, session } = follower;
      assertEqual((await client.summary(session))?.blank, true, 'A new session must be blank.');
      await turn(follower, 'No longer blank');
      await trial.until('the list says that the session is not blank', async () => {
        return (await client.summary(session))?.blank === false;
      });
    },
  },
  {
    name: 'list events show another client’s session appear, run and go idle',
    applies: (driver) => !driver.lacks?.runningInList,
    async body(trial) {
      const { listed } = await Client.connect(trial);
      const follower = await open(trial);
      const { id } = follower.session;
      await trial.until('a list event adds the session', () => listed.has(id));
      await send(follower, trial.driver.prompts.endless);
      await trial.until('a list event says that it runs', () => listed.get(id)?.running);
      await trial.until('the reply begins', () =>
        follower.rows.some((row) => row.role === 'agent'),
      );
      const summary = await follower.client.summary(follower.session);
      assertEqual(summary?.running, true, 'The list must say that a session runs.');
      await follower.client.host.stop(follower.session);
      await trial.until(
        'a list event says that it is idle',
        () => listed.get(id)?.running === false,
      );
    },
  },
  {
    name: 'creating a session twice under a chosen id makes one session',
    applies: (driver) => driver.supports?.clientSessionIds,
    async body(trial) {
      const client = await Client.connect(trial);
      const id = crypto.randomUUID();
      const created = await client.create(id);
      assertEqual(created.id, id, 'The session must have the chosen id.');
      const sent = await turn(await Observer.start(client, created), 'Before the second create');
      const later = await Client.connect(trial);
      const again = await later.create(id);
      assertEqual(again.id, id, 'A repeated create must resolve the same session.');
      await finished(await Observer.start(later, again), sent);
    },
  },
  {
    name: 'following an unknown session throws gone',
    applies: (driver) => !driver.lacks?.unknownSessions,
    async body(trial) {
      const client = await Client.connect(trial);
      // A real id with another ending, since a Host may refuse an id of the wrong form.
      const { id } = await client.create();
      const unknown = id.slice(0, -4) + (id.endsWith('dead') ? 'beef' : 'dead');
      await assertGone(trial, client, unknown, 'Following an unknown session');
    },
  },
  {
    name: 'a deleted session is gone for its follower, the list and a later follow',
    applies: (driver) => driver.delete,
    async body(trial) {
      const follower = await open(trial);
      const { client, session } = follower;
      await turn(follower, 'Soon deleted');
      await trial.until('a list event adds the session', () => client.listed.has(session.id));
      await trial.driver.delete?.(session.id);
      await trial.until('the follower is told that it is gone', () => follower.gone);
      await trial.until('a list event removes it', () => !client.listed.has(session.id));
      const later = await Client.connect(trial);
      assert(!later.listed.has(session.id), 'A deleted session is still listed.');
      if (trial.driver.lacks?.unknownSessions) return;
      await assertGone(trial, later, session.id, 'Following a deleted session');
    },
  },
  {
    name: 'a subagent is listed under its parent, and can be read',
    applies: (driver) => driver.prompts.subagent,
    async body(trial) {
      const parent = await open(trial);
      await turn(parent, trial.driver.prompts.subagent ?? '');
      const later = await Client.connect(trial);
      const child = await trial.until('a session names the parent', async () => {
        return (await later.list()).find(({ parentId }) => parentId === parent.session.id);
      });
      const follower = await Observer.start(later, child);
      await trial.until('the subagent’s session has rows', () => follower.rows.length);
    },
  },
];
