// Renaming, deleting, withdrawing, files and replacing.

import { hasCode } from '../../../shared/errors.ts';
import type { HostRow, PromptFile } from '../../../shared/model.ts';
import { assert, assertEqual, assertFails } from '../assert.ts';
import { Client } from '../client.ts';
import {
  finished,
  newPrompt,
  open,
  replyBegins,
  rowsOf,
  send,
  sendPrompt,
  settled,
  turn,
  type Sent,
} from '../steps.ts';
import type { Case } from '../trial.ts';

const TITLE = 'Grüße <b>"旅"</b> & 🧳';

/** One pixel. Every Host that takes files takes a picture. */
const PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

export const operationCases: Case[] = [
  {
    name: 'a new title reaches the list and its events, also when it is given twice',
    applies: (driver) => driver.supports?.rename,
    async body(trial) {
      const follower = await open(trial);
      const { client, session } = follower;
      await turn(follower, 'Soon renamed');
      const watcher = await Client.connect(trial);
      for (let times = 0; times < 2; times++) await client.host.rename?.(session, TITLE);
      await trial.until('a list event has the title', () => {
        return watcher.listed.get(session.id)?.title === TITLE;
      });
      const later = await Client.connect(trial);
      assertEqual(later.listed.get(session.id)?.title, TITLE, 'The list must have the new title.');
    },
  },
  {
    name: 'deleting takes that session alone, in mid-turn too, and may be repeated',
    applies: (driver) => driver.supports?.delete,
    async body(trial) {
      const follower = await open(trial);
      const { client, session } = follower;
      const other = await client.create();
      await replyBegins(follower, await send(follower, trial.driver.prompts.endless));
      await client.host.delete?.(session);
      await trial.until('the follower is told that it is gone', () => follower.gone);
      await trial.until('a list event removes it', () => !client.listed.has(session.id));
      await client.host.delete?.(session).catch((error: unknown) => {
        assert(hasCode(error, 'gone'), `A repeat may throw only "gone", not ${String(error)}`);
      });
      const { listed } = await Client.connect(trial);
      assert(!listed.has(session.id), 'A deleted session is still listed.');
      assert(listed.has(other.id), 'Another session was deleted too.');
    },
  },
  {
    name: 'a deletion that came late spares a session with a prompt that the user did not know of',
    applies: (driver) => driver.supports?.lateDelete,
    async body(trial) {
      const follower = await open(trial);
      const { client, session } = follower;
      const first = await turn(follower, 'Known');
      const { updatedAt } = (await client.summary(session))!;
      const second = await turn(follower, 'Written meanwhile');
      const remove = async (...known: Sent[]) =>
        client.host.delete?.(session, {
          updatedAt,
          promptIds: known.map(({ prompt }) => prompt.id),
        });
      await assertFails(remove(first), 'rejected', 'Deleting a prompt that was not known');
      await remove(first, second);
      await trial.until('a deletion that knows every prompt works', () => follower.gone);
    },
  },
  {
    name: 'a withdrawn prompt never runs, and one that has begun cannot be withdrawn',
    applies: (driver) => driver.supports?.withdraw,
    async body(trial) {
      const follower = await open(trial);
      const { client, session } = follower;
      const running = await send(follower, trial.driver.prompts.endless);
      await replyBegins(follower, running);
      const queued = await send(follower, 'Taken back');
      follower.withdrawn.add(queued.prompt.id);
      const outcomes = [];
      for (const { prompt, route } of [running, queued]) {
        outcomes.push(await client.host.withdraw?.(session, prompt, route));
      }
      assertEqual(outcomes, [false, true], 'Only a prompt that waits can be withdrawn.');
      await client.host.stop(session);
      await settled(follower);
      await turn(follower, 'After the withdrawal');
      assertEqual(rowsOf(follower.rows, queued), [], 'The withdrawn prompt ran.');
    },
  },
  {
    name: 'a file comes back unchanged on a later connection, and its row holds no bytes',
    applies: (driver) => driver.supports?.files,
    async body(trial) {
      const first = await open(trial);
      const bytes = Uint8Array.from(atob(PNG), (character) => character.charCodeAt(0));
      const data = new Blob([bytes], { type: 'image/png' });
      const about = { name: 'Grüße 旅 <b>&.png', mediaType: data.type, size: data.size };
      const file: PromptFile = { type: 'file', id: crypto.randomUUID(), ...about };
      const transfer = { signal: trial.signal, progress() {} };
      const ref = await first.client.host.upload?.(first.session, file, data, transfer);
      const { id, parts } = newPrompt('With a file');
      const prompt = { id, parts: [...parts, ref === undefined ? file : { ...file, ref }] };
      const sent = await sendPrompt(first, prompt, new Map([[file.id, data]]));
      await finished(first, sent);

      const { client, session, rows } = await open(trial, first.session);
      const part = rowsOf(rows, sent)[0]?.parts.find((each) => each.type === 'file');
      assert(part, 'The prompt’s row has no file part.');
      const { name, mediaType, size, url = '' } = part;
      if (!client.host.download) {
        assertEqual(
          [name, mediaType],
          [about.name, about.mediaType],
          'The row must name the file.',
        );
        assertEqual(url, ref, 'With no `download`, the row must have the link that `upload` gave.');
        return;
      }
      assertEqual({ name, mediaType, size }, about, 'The row must describe the file.');
      assert(part.ref !== undefined && !url.startsWith('data:'), 'A file needs a `ref` for bytes.');
      const blob = await client.host.download(session, part, transfer);
      const received = [...new Uint8Array(await blob.arrayBuffer())];
      assertEqual(received, [...bytes], 'The file’s bytes have changed.');
    },
  },
  {
    name: 'a prompt replaces an earlier one and what follows, but no row that was not seen',
    applies: (driver) => driver.supports?.replace,
    async body(trial) {
      const follower = await open(trial);
      const newestKey = () => follower.rows.at(-1)?.key ?? '';
      await turn(follower, 'Kept');
      const old = await turn(follower, 'Replaced');
      const [target] = rowsOf(follower.rows, old);
      assert(target, 'Each prompt must have a row.');
      const early = newestKey();
      await turn(follower, 'Dropped with it');
      const before = follower.rows;
      // An adapter may note in a provisional row that the Host has yet to store it.
      const shown = (rows: readonly HostRow[]) =>
        follower.client.adapter.provisionalRows
          ? rows.map((row) => ({ ...row, data: undefined }))
          : rows;
      const replace = (seen: string) =>
        sendPrompt(follower, { ...newPrompt('Instead'), replaces: { rowId: target.id, seen } });

      await assertFails(replace(early), 'rejected', 'Replacing rows that were not seen');
      assertEqual(
        shown(await settled(follower)),
        shown(before),
        'A refused replacement changed the rows.',
      );
      const sent = await replace(newestKey());
      const rows = await finished(follower, sent);
      assertEqual(
        shown(rows).slice(
          0,
          rows.findIndex(({ promptId }) => promptId === sent.prompt.id),
        ),
        shown(before).filter(({ key }) => key < target.key),
        'The new prompt must follow the rows that lay below the replaced one.',
      );
    },
  },
];
