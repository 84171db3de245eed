import type { SearchRequest } from '../../../worker/connection/contract.ts';
import { assert, assertEqual } from '../assert.ts';
import { Observer } from '../observer.ts';
import { open, rowsOf, stored, turn } from '../steps.ts';
import type { Case } from '../trial.ts';

export const searchCases: Case[] = [
  {
    name: 'a search names the rows that have the word, in one session or all, up to its limit',
    applies: (driver) => driver.supports?.search,
    async body(trial) {
      const query = `word${crypto.randomUUID().slice(0, 8)}`;
      const first = await open(trial);
      const { client } = first;
      const second = await Observer.start(client, await client.create());
      await turn(first, 'Something else');
      const wanted = [];
      for (const follower of [first, second]) {
        // Rows of two sessions are ordered by their times, which must differ.
        await trial.pause();
        const sent = await turn(follower, `Where is ${query}?`);
        await stored(follower, sent);
        const { id: rowId, key } = rowsOf(follower.rows, sent)[0]!;
        wanted.unshift({ sessionId: follower.session.id, rowId, key });
      }

      const search = async (request: Partial<SearchRequest>) => {
        assert(client.host.search !== undefined, 'The adapter must have `search`.');
        const found = await client.host.search({ query, limit: 50, ...request }, trial.signal);
        return trial.ledger.value(found);
      };
      const promptsIn = async (request: Partial<SearchRequest>) => {
        const hits = (await search(request)).hits.filter(({ role }) => role === 'user');
        for (const { snippet, marks } of hits) {
          assertEqual(snippet.slice(...(marks[0] ?? [0, 0])), query, 'A hit must mark the word.');
        }
        return hits.map(({ sessionId, rowId, key }) => ({ sessionId, rowId, key }));
      };
      assertEqual(await promptsIn({}), wanted, 'Hits must name their rows, newest first.');
      const { id: sessionId } = first.session;
      assertEqual(await promptsIn({ sessionId }), [wanted[1]], 'A search left its session.');
      const { hits, complete } = await search({ limit: 1 });
      assertEqual(
        [hits.length, complete],
        [1, false],
        'A search must stop at its limit, and say so.',
      );
    },
  },
];
