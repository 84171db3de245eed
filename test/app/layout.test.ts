import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nest } from '../../app/list/tree.ts';
import { markdownBlocks, plainBlocks } from '../../app/text/blocks.ts';
import { toItems, withNewStart } from '../../app/transcript/items.ts';

const PARTS = {
  a: [{ type: 'text', text: 'An answer' }],
  t: [{ type: 'tool', name: 'read', state: 'done' }],
  n: [{ type: 'notice', level: 'error', text: 'The agent crashed.' }],
  e: [],
};
const items = (ids, unfolded = []) =>
  toItems(
    ids.split(' ').map((id) => ({ id, renderKey: id, role: 'agent', parts: PARTS[id[0]] })),
    [],
    new Set(unfolded),
  );
const draw = (list) =>
  list.map(({ row, rows }) => row?.id ?? `(${rows.map(({ id }) => id).join(' ')})`).join(' ');

test('runs of tool calls fold, and answers and notices never do', () => {
  expect(draw(items('a1 t2 e3 t4 n5 t6 a7 e8'))).toBe('a1 (t2 e3 t4) n5 (t6) a7 e8');
});

test('a run stays unfolded as rows join it at either end', () => {
  expect(draw(items('t1 t2 t3 a4 t5', ['t2']))).toBe('(t1 t2 t3) t1 t2 t3 a4 (t5)');
});

test('a change at the start is told apart from one at the end', () => {
  expect(draw(withNewStart(items('t3 a4'), items('a1 t2 t3 a4 a5')))).toBe('a1 (t2 t3) a4');
  expect(draw(withNewStart(items('a1 a2'), items('a2 a3')))).toBe('a2');
  expect(withNewStart(items('a1'), items('a1 a2'))).toBeUndefined();
  expect(withNewStart(items('a1'), items('a8 a9'))).toBeUndefined();
});

test('subagents go under their parent, and orphans and cycles are still listed', () => {
  const parents = {
    child: 'root',
    orphan: 'gone',
    root: undefined,
    grand: 'child',
    x: 'y',
    y: 'x',
  };
  const entries = nest(Object.entries(parents).map(([id, parentId]) => ({ id, parentId })));
  expect(entries.map(({ row, depth }) => '-'.repeat(depth) + row.id).join(' ')).toBe(
    'orphan root -child --grand x -y',
  );
});

test('blocks join up to their text, and cut no character in two', () => {
  const piece = fc.constantFrom('word ', '\n', '\r\n\r\n', '```\n', '- item\n', '😀', 'x');
  const runs = fc.array(fc.tuple(piece, fc.constantFrom(1, 3, 9001)), { maxLength: 12 });
  fc.assert(
    fc.property(runs, (pieces) => {
      const text = pieces.map(([one, times]) => one.repeat(times)).join('');
      for (const blocks of [plainBlocks(text), markdownBlocks(text).map((block) => block.text)]) {
        expect(blocks.join('') === text).toBe(true);
        expect(blocks.every((block) => block.isWellFormed())).toBe(true);
      }
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('Markdown is cut between paragraphs, never inside a fence or a list', () => {
  const fence = `\`\`\`\`md\n${'```\n\nline\n\n'.repeat(300)}\`\`\`\`\n\n`;
  const list = `Steps\n\n${'1. step\n\n   more\n\n'.repeat(300)}`;
  expect(markdownBlocks(`${fence}${list}The end`)).toEqual(
    [fence, list, 'The end'].map((text) => ({ text, parse: true })),
  );
});

test.each([
  ['one endless paragraph', 'word '.repeat(5000)],
  ['quotes nested thousands deep', '>'.repeat(5000)],
  ['lists nested thousands deep', '- '.repeat(3000)],
  ['thousands of open brackets', '[a]('.repeat(3000)],
])('%s is shown unparsed', (_, text) => {
  expect(markdownBlocks(text)).toEqual([{ text, parse: false }]);
});
