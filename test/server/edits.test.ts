import fc from 'fast-check';
import { expect, test } from 'vitest';
import { editsBetween, merged } from '../../server/host/edits.ts';
import { edited } from '../../src/worker/hosts/embedded/protocol.ts';

// Few names and letters, so that one value often extends another.
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, 1, '', 'a', 'ab', 'abc', 'b'),
    fc.array(tie('json'), { maxLength: 3 }),
    fc.dictionary(fc.constantFrom('x', '0', '__proto__', 'constructor'), tie('json'), {
      noNullPrototype: true,
    }),
  ),
}));

test('edits, merged or not, lead to the same value and change none on the way', () => {
  fc.assert(
    fc.property(fc.array(json, { minLength: 2, maxLength: 8 }), (values) => {
      const rows = values.map((data) => ({ data }));
      const untouched = JSON.stringify(rows);
      let all = [];
      for (let i = 1; i < rows.length; i++) {
        const edits = JSON.parse(JSON.stringify(editsBetween(rows[i - 1], rows[i])));
        all = merged(all, edits);
        expect(editsBetween(edited(rows[i - 1], edits), rows[i])).toEqual([]);
        expect(sorted(edited(rows[0], all))).toBe(sorted(rows[i]));
      }
      expect(JSON.stringify(rows)).toBe(untouched);
    }),
    { seed: 1, numRuns: 3000 },
  );
});

function sorted(value) {
  if (Array.isArray(value)) return `[${value.map(sorted).join()}]`;
  if (typeof value !== 'object' || !value) return JSON.stringify(value);
  return `{${Object.keys(value)
    .sort()
    .map((name) => `${name}:${sorted(value[name])}`)
    .join()}}`;
}

test('what JSON leaves out or changes is treated as JSON would', () => {
  const after = { gone: undefined, when: new Date(0), list: [undefined, () => {}, NaN] };
  const before = { gone: 1, list: [1, 2] };
  expect(edited(before, editsBetween(before, after))).toStrictEqual(
    JSON.parse(JSON.stringify(after)),
  );
});

test('a table that fills at once is one edit, since each edit copies the table', () => {
  const rows = Array.from({ length: 20_000 }, (_, id) => ({ id }));
  const byName = Object.fromEntries(rows.map((row) => [`row ${row.id}`, row]));
  const edits = editsBetween({ rows: [], byName: {} }, { rows, byName });
  expect(edits.map(({ path }) => path)).toEqual([['rows'], ['byName']]);
});
