import { childOf, ignore } from '../../../shared/async.ts';
import { assert, assertEqual } from '../assert.ts';
import { Client } from '../client.ts';
import { Observer } from '../observer.ts';
import { finished, open, replyBegins, replyTo, rowsOf, send, turn } from '../steps.ts';
import type { Case } from '../trial.ts';

export const connectionCases: Case[] = [
  {
    name: 'the adapter supports what the driver declares',
    async body(trial) {
      const { client, session } = await open(trial);
      const { adapter, host } = client;
      const has = {
        clientSessionIds: !!adapter.clientSessionIds,
        deduplication: (await host.route(session)).deduplicates,
        identity: host.identity !== undefined,
        lookup: !!host.lookup,
        pageAt: !!host.pageAt,
        changes: !!host.changes,
        rename: !!host.rename,
        delete: !!host.delete,
        withdraw: !!host.withdraw,
        files: !!host.takesFiles,
        replace: !!host.replaces,
      };
      const names = Object.keys(has) as (keyof typeof has)[];
      assertEqual(
        names.filter((name) => has[name]),
        names.filter((name) => trial.driver.supports?.[name]),
        'The driver’s `supports` must match the adapter.',
      );
    },
  },
  {
    name: 'a healthy connection answers a probe',
    async body(trial) {
      await (await Client.connect(trial)).host.probe();
    },
  },
  {
    name: 'a connection that was aborted before it opened never opens',
    async body(trial) {
      const link = childOf(trial.signal);
      link.abort();
      const opening = trial.driver.adapter().connect({ list: ignore, closed: ignore }, link.signal);
      const [{ status }] = await Promise.allSettled([opening]);
      assert(status === 'rejected', '`connect` must reject when its signal has aborted.');
    },
  },
  {
    name: 'an aborted connection falls silent, and others go on',
    async body(trial) {
      const staying = await open(trial);
      const leaving = await open(trial, staying.session);
      // Its listeners fail the case if they are called from here on.
      leaving.client.link.abort();
      await staying.client.create();
      await turn(staying, 'Is anyone still listening?');
    },
  },
  {
    name: 'an unfollowed session falls silent, and can be followed again at once',
    async body(trial) {
      const first = await open(trial);
      first.unfollow();
      await turn(await Observer.start(first.client, first.session), 'Followed again');
    },
  },
  {
    name: 'two sessions on one connection get only their own rows',
    async body(trial) {
      const quiet = await open(trial);
      const busy = await Observer.start(quiet.client, await quiet.client.create());
      const sent = await turn(busy, 'For one session only');
      assertEqual(rowsOf(quiet.rows, sent), [], 'A row reached the follower of another session.');
      quiet.unfollow();
      await turn(busy, 'The other session was left');
    },
  },
  {
    name: 'a cut connection is reported, and the turn is whole on the next',
    applies: (driver) => driver.disconnect,
    async body(trial) {
      const before = await open(trial);
      const whole = await turn(before, trial.driver.prompts.stream);
      const cut = await send(before, trial.driver.prompts.stream);
      await replyBegins(before, cut);
      const begun = replyTo(before.rows, cut).trim();
      before.client.mayClose = true;
      await trial.driver.disconnect?.();
      await trial.until('`closed` is called', () => !!before.client.closedBy);

      const rows = await finished(await open(trial, before.session), cut);
      assert(replyTo(rows, whole), 'The earlier turn is missing after the cut.');
      assert(replyTo(rows, cut).startsWith(begun), 'The reply lost its start in the cut.');
    },
  },
];
