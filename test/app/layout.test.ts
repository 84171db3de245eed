import { expect, test } from 'vitest';
import { nest } from '../../app/list/tree.ts';
import { toItems, withNewStart } from '../../app/transcript/items.ts';

const PARTS = {
  a: [{ type: 'text', text: 'An answer' }],
  t: [{ type: 'tool', name: 'read', state: 'done' }],
  n: [{ type: 'notice', level: 'error', text: 'The agent crashed.' }],
  p: [{ type: 'plan', entries: [] }],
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

test('runs of tool calls fold, and answers, notices and plans never do', () => {
  expect(draw(items('a1 t2 e3 t4 n5 t6 a7 e8'))).toBe('a1 (t2 e3 t4) n5 (t6) a7 e8');
  expect(draw(items('t1 p2 t3'))).toBe('(t1) p2 (t3)');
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
