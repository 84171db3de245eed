import { hasCode } from '../../../shared/errors.ts';
import type { HostRow } from '../../../shared/model.ts';
import { textOf } from '../../text.ts';
import { assert, assertEqual } from '../assert.ts';
import { isOlder } from '../ledger.ts';
import {
  finished,
  open,
  replyBegins,
  replyTo,
  rowsOf,
  seed,
  send,
  settled,
  stored,
  turn,
} from '../steps.ts';
import type { Case } from '../trial.ts';

const ids = (rows: readonly HostRow[]) => rows.map(({ id }) => id);

export const historyCases: Case[] = [
  {
    name: 'a new session’s only page has no prompt and no cursor',
    async body(trial) {
      const { rows, older } = await (await open(trial)).page({ limit: 100 });
      assertEqual(older, undefined, 'The start of history must have no older cursor.');
      assert(!rows.some(({ role }) => role === 'user'), 'A new session has a user’s row.');
    },
  },
  {
    name: 'paging reaches each live row once, at any page size and on a later connection',
    async body(trial) {
      const follower = await open(trial);
      const rows = await seed(follower, 120);
      const later = await open(trial, follower.session);
      assertEqual(later.rows, rows, 'A later connection must read the same rows.');
      for (const limit of [7, rows.length, 1000]) {
        const paged = await later.history(limit);
        assertEqual(ids(paged), ids(rows), `Pages of ${limit} must reach every row once.`);
      }
    },
  },
  {
    name: 'a cursor keeps its place while newer rows arrive',
    applies: (driver) => !driver.lacks?.cursors,
    async body(trial) {
      const follower = await open(trial);
      let before: HostRow[];
      let page;
      // A page may be larger than was asked for.
      do {
        before = await seed(follower, 12);
        page = await follower.page({ limit: 4 });
      } while (page.older === undefined);
      await seed(follower, 4);
      const reached = [...(await follower.history(4, page.older)), ...page.rows];
      assertEqual(ids(reached), ids(before), 'A cursor must reach the rows just below its page.');
    },
  },
  {
    name: 'a cursor that the Host refuses throws bad-cursor',
    async body(trial) {
      const follower = await open(trial);
      await seed(follower, 2);
      await follower.page({ cursor: 'no-such-cursor', limit: 5 }).catch((error: unknown) => {
        assert(hasCode(error, 'bad-cursor'), `Expected "bad-cursor", but got ${String(error)}`);
      });
    },
  },
  {
    name: 'text only grows while it streams, in events and in pages',
    async body(trial) {
      const follower = await open(trial);
      const sent = await send(follower, trial.driver.prompts.stream);
      await replyBegins(follower, sent);
      const seen = new Set<string>();
      await trial.until('the stream ends', async () => {
        const { rows: delivered, breaks } = follower;
        const { rows } = await follower.page({ limit: 100 });
        // What a Host never stored is allowed to go missing in a break.
        if (breaks !== follower.breaks) return false;
        for (const row of delivered.filter(({ id }) => ids(follower.rows).includes(id))) {
          const paged = rows.find(({ id }) => id === row.id);
          assert(paged, `A page lacks the row ${row.id}, which was delivered before the call.`);
          assert(!isOlder(paged, row), `A page has an older version of ${row.id} than an event.`);
          assert(textOf(paged).startsWith(textOf(row).trimEnd()), 'A page shrank streamed text.');
        }
        seen.add(replyTo(delivered, sent).trim());
        return (await follower.client.summary(follower.session))?.running === false;
      });
      const whole = replyTo(await settled(follower), sent).trim();
      assert(
        [...seen].some((text) => text !== whole),
        'The reply did not arrive in pieces.',
      );
      for (const text of seen)
        assert(whole.startsWith(text), `"${text}" does not begin the reply.`);
    },
  },
  {
    name: 'a follower that joins in mid-stream ends with the whole reply',
    async body(trial) {
      const early = await open(trial);
      const sent = await send(early, trial.driver.prompts.stream);
      await replyBegins(early, sent);
      const late = await open(trial, early.session);
      const rows = await finished(late, sent);
      const whole = replyTo(await settled(early), sent);
      assertEqual(replyTo(rows, sent), whole, 'A late follower must end with the same reply.');
    },
  },
  {
    name: 'a stored prompt outlives a crash, and ids, keys and versions hold',
    applies: (driver) => driver.restart,
    async body(trial) {
      const before = await open(trial);
      const sent = await turn(before, 'Before the crash');
      await stored(before, sent);
      before.client.link.abort();
      await trial.driver.restart?.();

      const after = await open(trial, before.session);
      assertEqual(
        ids(rowsOf(after.rows, sent)),
        ids(rowsOf(before.rows, sent)),
        'A stored prompt must keep its row.',
      );
      await turn(after, 'After the crash');
      for (const row of after.rows) {
        const earlier = before.rows.find(({ id }) => id === row.id);
        assert(!isOlder(row, earlier), `The version of row ${row.id} went back in the crash.`);
      }
    },
  },
];
