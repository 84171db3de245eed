// Every later release must open what write-fixtures.ts has written with an earlier one.
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { onEachStore, serve } from '../server/library.ts';
import { expectCode, until } from '../server/support.ts';
import { agent, PROMPTS } from './fixture-story.ts';

async function restore({ folder, server, url }, format) {
  const fixture = (ending) => new URL(`../fixtures/host-${format}${ending}`, import.meta.url);
  if (folder) return copyFileSync(fixture('-library.db'), join(folder, 'host.db'));
  // The node that wrote it is long dead, whatever this machine's clock says.
  const expire = 'UPDATE throughline.nodes SET expires_at = 0';
  await server.query(`${readFileSync(fixture('.sql'), 'utf8')} ${expire}`, url);
}

const replyTo = (text) => ({
  id: 'reply',
  role: 'assistant',
  metadata: { tokens: 3 },
  parts: [
    { type: 'text', text: `re: ${text}`, state: 'done' },
    {
      type: 'tool-look',
      toolCallId: 'call',
      state: 'output-available',
      input: { at: 1 },
      output: { saw: [true] },
    },
  ],
});

onEachStore((newPlace) => {
  test.each([2, 3])(
    'what format %i holds opens whole, for nodes that start together',
    async (format) => {
      const place = await newPlace();
      await restore(place, format);
      const given = [];
      const options = { agent: (turn) => (given.push(turn), agent(turn)) };
      const nodes = await Promise.all(
        Array.from({ length: place.folder ? 1 : 4 }, () => serve(place, options)),
      );
      const [{ host, as }] = nodes;
      const { connection, open } = await as('ann');
      const [whole, cut, asking] = [await open('whole'), await open('cut'), await open('asking')];

      const [{ text }] = PROMPTS;
      const url = `data:text/plain;base64,${btoa('some bytes')}`;
      const file = { type: 'file', mediaType: 'text/plain', filename: 'a.txt', url };
      expect(await host.messages({ user: 'ann', sessionId: 'whole' })).toEqual([
        { id: 'p1', role: 'user', parts: [{ type: 'text', text }, file] },
        replyTo(text),
      ]);
      expect((await whole.summary()).title).toBe('Renamed 世界');
      expect((await host.messages({ user: 'bob', sessionId: 'whole' }))[1]).toEqual(
        replyTo('His own'),
      );
      await expectCode(connection.create({ id: 'deleted' }), 'gone');

      await until(async () => (await cut.texts()).includes('re: Queued'));
      expect((await cut.texts()).slice(0, 4)).toEqual([
        'hang',
        're: hang',
        expect.stringContaining('The server stopped'),
        'Queued',
      ]);
      expect(await cut.send('hang', 'p4')).toBe('stored');
      expect(given).toMatchObject([{ text: 'Queued', options: { model: 'small' } }]);

      if (format === 2) {
        // There, a wait for an approval was a running turn, and ended with its process.
        await until(async () => (await asking.texts()).at(-1).includes('The server stopped'));
        expect(await connection.requests(asking)).toEqual([]);
      } else {
        const [{ id }] = await connection.requests(asking);
        await connection.answer(asking, id, { type: 'permission', optionId: 'allow' });
        const call = async () =>
          (await host.messages({ user: 'ann', sessionId: 'asking' }))[1].parts[1];
        await until(async () => (await call()).output === 'approved');
      }
      expect(nodes.flatMap(({ errors }) => errors)).toEqual([]);
    },
  );
});
