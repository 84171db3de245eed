// Paging from a key, and what has changed since a token.

import { canonical } from '../../../shared/canonical.ts';
import type { HostRow } from '../../../shared/model.ts';
import type { Changes, ChangesRequest } from '../../../worker/connection/contract.ts';
import { assert, assertEqual } from '../assert.ts';
import type { Observer } from '../observer.ts';
import { finished, open, replyBegins, seed, send, turn } from '../steps.ts';
import type { Case } from '../trial.ts';

const SIDES = [
  { before: 3, after: 3 },
  { before: 0, after: 2 },
  { before: 2, after: 0 },
  { before: 50, after: 50 },
];

async function assertPagesAt(follower: Observer, all: readonly HostRow[], key: string) {
  const { client, session } = follower;
  const [lower, upper] = split(all, key);
  for (const { before, after } of SIDES) {
    const what = `\`pageAt\` ${canonical({ key, before, after })}`;
    const page = await client.host.pageAt?.(session, { key, before, after });
    assert(page, `${what} gave no page.`);
    const [below, above] = split(client.trial.ledger.value(page).rows, key);
    assertEqual(
      page.rows,
      [...lower.slice(lower.length - below.length), ...upper.slice(0, above.length)],
      `${what} must give the rows next to the key, in order.`,
    );
    assert(below.length >= Math.min(1, before, lower.length), `${what} gave no row below.`);
    assert(above.length >= Math.min(1, after, upper.length), `${what} gave no row above.`);
    assertEqual(
      { hasOlder: page.hasOlder, hasNewer: page.hasNewer },
      { hasOlder: below.length < lower.length, hasNewer: above.length < upper.length },
      `${what} must say on which sides there are more rows.`,
    );
  }
}

async function changes({ client, session }: Observer, request: ChangesRequest): Promise<Changes> {
  const answer = await client.host.changes?.(session, request);
  assert(answer, '`changes` gave no answer.');
  return client.trial.ledger.value(answer);
}

/** Asks what has changed since `then` was the transcript, and holds the answer against `now`. */
async function assertChanges(follower: Observer, since: string | undefined, then: HostRow[]) {
  const now = follower.rows;
  for (const limit of [2, 100]) {
    const { changedFrom, rows, partial } = await changes(follower, { since, limit });
    const [vouched, changed] = split(now, changedFrom);
    assertEqual(vouched, split(then, changedFrom)[0], 'A row below `changedFrom` has changed.');
    assert(rows.length >= Math.min(1, changed.length), '`changes` left out every changed row.');
    const newest = changed.slice(changed.length - rows.length);
    assertEqual(rows, newest, '`changes` must give the newest rows from `changedFrom` upward.');
    assertEqual(partial, rows.length < changed.length, '`partial` must say if rows were left out.');
  }
}

function split(rows: readonly HostRow[], key: string): [below: HostRow[], above: HostRow[]] {
  return [rows.filter((row) => row.key < key), rows.filter((row) => row.key >= key)];
}

export const keyCases: Case[] = [
  {
    name: 'a page at a key has the rows on both sides, whether or not the key is a row’s',
    applies: (driver) => driver.supports?.pageAt,
    async body(trial) {
      const follower = await open(trial);
      // After a turn, a Host that starts its agent in the background has no more rows to add.
      await turn(follower, 'Before the pages');
      const rows = await seed(follower, 12);
      const ofRows = [0, 6, -1].flatMap((index) => rows.at(index)?.key ?? []);
      const between = ofRows.flatMap((key) => [`${key}\0`, key.slice(0, -1)]);
      for (const key of [...ofRows, ...between, ' ', 'no such key', '\uffff']) {
        await assertPagesAt(follower, rows, key);
      }
    },
  },
  {
    name: 'changes vouch only for rows that are as they were, also on a later connection',
    applies: (driver) => driver.supports?.changes,
    async body(trial) {
      const first = await open(trial);
      await turn(first, 'Before the token');
      const seeded = await seed(first, 8);
      await assertChanges(first, undefined, []);
      await assertChanges(first, 'no-such-token', []);
      const { token } = await changes(first, { limit: 100 });
      const { rows } = await changes(first, { since: token, limit: 100 });
      assertEqual(rows, [], '`changes` must give no rows when nothing has changed.');

      // In mid-stream, so that a row which a token stands for changes afterwards.
      const sent = await send(first, trial.driver.prompts.stream);
      await replyBegins(first, sent);
      const midway = await changes(first, { limit: 100 });
      const told = first.vouched;
      await finished(first, sent);
      await seed(first, 4);

      const later = await open(trial, first.session);
      await assertChanges(later, token, seeded);
      await assertChanges(later, midway.token, [...midway.rows]);
      if (told) await assertChanges(later, told.token, told.rows);
    },
  },
];
