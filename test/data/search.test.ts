import { expect, onTestFinished, test } from 'vitest';
import { searchRows } from '../../server/host/data/search.ts';
import { hostOn } from '../../server/host/host.ts';
import { openNode } from '../../server/host/node.ts';
import { toSettings } from '../../server/host/settings.ts';
import { altered, onEachStore, puppet, say } from '../server/library.ts';
import { expectCode } from '../server/support.ts';

const message = (text, createdAt) => ({
  id: 'm',
  role: 'user',
  parts: [{ type: 'text', text }],
  createdAt,
});

async function searchable(place) {
  const agent = puppet();
  const reads = { count: 0 };
  const counted = altered(place, (db) => ({ read: (work) => (reads.count++, db.read(work)) }));
  const node = await openNode(counted.store(), agent, toSettings({ agent, authenticate() {} }));
  const host = hostOn(node);
  onTestFinished(() => host.close({ drainMs: 0 }));
  const search = (query, { user = 'ann', signal, ...request } = {}) =>
    searchRows(node.context, user, { query, limit: 50, ...request }, signal);
  const snippets = async (...given) => (await search(...given)).hits.map(({ snippet }) => snippet);
  const add = (sessionId, messages, user = 'ann') => host.import({ user, sessionId, messages });
  return { host, agent, reads, search, snippets, add };
}

onEachStore((newPlace) => {
  test('it matches what a reader sees, as the tab does, in the rows of one user', async () => {
    const { host, search, snippets, add } = await searchable(await newPlace());
    const texts = ['Don’t go to Hauptstraße', '東京の天気予報', 'say "a\\b"\tnow', 'nul\0 end'];
    texts.push('ISTANBUL has 100% of a_b', 'Ｗｉｄｅ');
    await add(
      's',
      texts.map((text, index) => message(text, index + 1)),
    );
    await add('s', [message('Hauptstrasse of Bob')], 'bob');
    await add('deleted', [message('Hauptstrasse')]);
    await host.delete({ user: 'ann', sessionId: 'deleted' });

    expect(await search("HAUPTSTRASSE don't")).toMatchObject({
      hits: [{ sessionId: 's', role: 'user', time: 1, snippet: texts[0] }],
      complete: true,
    });
    expect(await snippets('hauptstrasse')).toEqual([texts[0]]);
    expect(await snippets('東京天気')).toEqual([texts[1]]);
    expect(await snippets('now "a\\b"')).toHaveLength(1);
    expect(await snippets('end nul')).toHaveLength(1);
    for (const query of ['Ístanbul', '100%', 'A_B', 'wide']) {
      expect(await snippets(query), query).toHaveLength(1);
    }
    for (const query of ['parts', 'user', '%%', '1%of', ' ', "' OR 1=1 --"]) {
      expect(await snippets(query)).toEqual([]);
    }
    expect(await snippets('hauptstrasse', { user: 'eve', sessionId: 's' })).toEqual([]);
    expect(await snippets('hauptstrasse', { sessionId: 'other' })).toEqual([]);
  });

  test('hits are the newest of all sessions, long or short, and it stops at the limit', async () => {
    const { search, reads, add } = await searchable(await newPlace());
    const rowsOf = (count, first, step) =>
      Array.from({ length: count }, (_, index) => {
        const time = first + index * step;
        return message(`${index % 100 === 0 ? 'rare' : ''} word ${'x'.repeat(300)}`, time);
      });
    const sessions = [rowsOf(4000, 1, 4), rowsOf(4000, 2, 4), rowsOf(3, 3, 7996), rowsOf(2, 4, 4)];
    for (const [index, messages] of sessions.entries()) await add(`s${index}`, messages);
    const timesWith = (word) =>
      sessions
        .flat()
        .filter(({ parts }) => parts[0].text.includes(word))
        .map(({ createdAt }) => createdAt)
        .sort((a, b) => b - a);
    async function found(word, limit) {
      reads.count = 0;
      const { hits, complete } = await search(word, { limit });
      return { times: hits.map(({ time }) => time), complete, reads: reads.count };
    }

    const all = await found('rare', 1000);
    expect(all).toMatchObject({ times: timesWith('rare'), complete: true });
    expect(await found('rare', 30)).toMatchObject({ times: timesWith('rare').slice(0, 30) });
    const few = await found('word', 10);
    expect(few).toMatchObject({ times: timesWith('word').slice(0, 10), complete: false });
    expect(few.reads).toBeLessThan(all.reads / 2);
    await expectCode(search('word', { signal: AbortSignal.abort() }), 'aborted');
  });

  test('a reply that still streams is found by its latest words', async () => {
    const { host, agent, snippets } = await searchable(await newPlace());
    host.start();
    await host.create({ user: 'ann', sessionId: 's' });
    await host.send({ user: 'ann', sessionId: 's', text: 'go' });
    const { session } = await agent.next();
    const row = session.addRow(say('first'));
    await session.remember(1);
    row.append(0, ' second');
    await session.remember(2);
    expect(await snippets('second first')).toEqual(['first second']);
    row.append(0, ' café');
    row.end();
    await session.remember(3);
    expect(await snippets('cafe')).toEqual(['first second café']);
  });
});
