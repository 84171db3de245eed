import type { HostRow } from '../../../shared/model.ts';
import { textOf } from '../../text.ts';
import { assert, assertEqual } from '../assert.ts';
import {
  finished,
  newPrompt,
  open,
  replyBegins,
  replyTo,
  rowsOf,
  send,
  settled,
  stored,
  turn,
  type Sent,
} from '../steps.ts';
import type { Case } from '../trial.ts';

const TYPED = 'Grüße, 你好, مرحبا, नमस्ते, e\u0301 👩🏽‍💻\r\n\t<b>"a" & \\b</b> %20 $HOME\u2028\n\nend';

function assertPrompts(rows: readonly HostRow[], expected: readonly Sent[]): void {
  assertEqual(
    rows.filter((row) => row.promptId).map((row) => [row.role, row.promptId, textOf(row)]),
    expected.map(({ prompt }) => ['user', prompt.id, textOf(prompt)]),
    'Each prompt must have one row, in order, with its id and its text.',
  );
  const texts = expected.map(({ prompt }) => textOf(prompt));
  const shown = rows.filter((row) => row.role === 'user' && texts.includes(textOf(row)));
  assertEqual(shown.length, expected.length, 'A prompt is shown more than once.');
}

export const promptCases: Case[] = [
  {
    name: 'each prompt has one row with its id, for every follower, also when the text repeats',
    async body(trial) {
      const sender = await open(trial);
      const watcher = await open(trial, sender.session);
      const sent = [await turn(sender, 'Once more'), await turn(sender, 'Once more')];
      assertPrompts(sender.rows, sent);
      assertPrompts(await finished(watcher, sent[1]!), sent);
      assertPrompts((await open(trial, sender.session)).rows, sent);
      for (const each of sent) await stored(sender, each);
    },
  },
  {
    name: 'text in any script, with CRLF and markup, arrives unchanged',
    async body(trial) {
      const follower = await open(trial);
      const sent = await turn(follower, TYPED);
      assertPrompts(follower.rows, [sent]);
    },
  },
  {
    name: 'a prompt sent during a turn runs once, after it',
    async body(trial) {
      const follower = await open(trial);
      const { client, session } = follower;
      const first = await send(follower, trial.driver.prompts.stream);
      await replyBegins(follower, first);
      const second = await send(follower, 'Sent during a turn');
      if (client.host.lookup) {
        await trial.until('a lookup finds the waiting prompt', () => {
          return client.host.lookup?.(session, second.prompt, second.route);
        });
      }
      if (second.route.deduplicates) await client.host.send(session, second.prompt, second.route);
      await finished(follower, second);
      const last = await turn(follower, 'Sent after both');
      assertPrompts(follower.rows, [first, second, last]);
    },
  },
  {
    name: 'a prompt sent again runs once: during its turn, after it, and on a later connection',
    applies: (driver) => driver.supports?.deduplication,
    async body(trial) {
      const first = await open(trial);
      const sent = await send(first, trial.driver.prompts.stream);
      await replyBegins(first, sent);
      // `busy` would promise that the Host has not taken it, and the engine would pick a new route.
      await first.client.host.send(first.session, sent.prompt, sent.route);
      const reply = replyTo(await settled(first), sent);
      const between = await turn(first, 'In between');
      const answer = replyTo(first.rows, between);
      first.client.link.abort();

      const later = await open(trial, first.session);
      await later.client.host.send(later.session, sent.prompt, sent.route);
      const last = await turn(later, 'After the repeats');
      assertPrompts(later.rows, [sent, between, last]);
      const replies = [replyTo(later.rows, sent), replyTo(later.rows, between)];
      assertEqual(replies, [reply, answer], 'The repeated prompt ran again.');
    },
  },
  {
    name: 'a lookup finds a sent prompt, also far back and on a later connection, and no other',
    applies: (driver) => driver.supports?.lookup,
    async body(trial) {
      const first = await open(trial);
      const sent = await turn(first, 'Find me');
      const { prompt, route } = sent;
      await stored(first, sent);
      assertEqual(
        await first.client.host.lookup?.(first.session, prompt, route),
        'stored',
        'A lookup must find a stored prompt.',
      );
      await trial.driver.seed(first.session.id, 110);
      first.client.link.abort();

      const { client, session, rows } = await open(trial, first.session);
      assertEqual(rowsOf(rows, sent).length, 1, 'The prompt must keep its row.');
      assertEqual(
        await client.host.lookup?.(session, prompt, route),
        'stored',
        'A lookup must find a prompt that lies more than a page back.',
      );
      const unsent = await client.host.lookup?.(session, newPrompt('Find me'), route);
      assertEqual(unsent, undefined, 'A lookup found a prompt that was never sent.');
    },
  },
  {
    name: 'stop ends the turn, keeps its text, and leaves the session usable',
    async body(trial) {
      const follower = await open(trial);
      const sent = await send(follower, trial.driver.prompts.endless);
      await replyBegins(follower, sent);
      const begun = replyTo(follower.rows, sent).trim();
      await follower.client.host.stop(follower.session);
      const kept = replyTo(await settled(follower), sent).trim();
      assert(kept.startsWith(begun), 'The text that streamed before the stop is gone.');
      await turn(follower, 'After the stop');
    },
  },
  {
    name: 'a late stop spares the next turn, and a prompt that only waits makes no stop late',
    applies: (driver) => driver.supports?.lateStop,
    async body(trial) {
      const follower = await open(trial);
      const { client, session } = follower;
      const newestKey = () => follower.rows.at(-1)?.key;
      await turn(follower, 'The turn that was seen');
      const early = newestKey();
      const sent = await send(follower, trial.driver.prompts.endless);
      await replyBegins(follower, sent);

      await client.host.stop(session, early);
      const lengths = new Set<number>();
      await trial.until('the turn goes on after a stop that was meant for the one before', () => {
        return lengths.add(replyTo(follower.rows, sent).length).size > 5;
      });

      const [seen, reply] = [newestKey(), follower.rows.findLast((row) => row.streaming)];
      assert(reply, 'The endless reply must be streaming.');
      await send(follower, 'Waiting behind the turn');
      await client.host.stop(session, seen);
      await trial.until('a stop that is in time ends the turn', () => {
        return !follower.rows.find(({ id }) => id === reply.id)?.streaming;
      });
    },
  },
];
