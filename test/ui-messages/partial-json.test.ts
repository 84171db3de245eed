import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readPartialJson } from '../../src/shared/ui-messages/partial-json.ts';

const RUNS = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 100) };

test('of a text that has grown, what was whole is not built again', () => {
  const start = '{"rows": [{"n": 1}, {"n": 2';
  const before = readPartialJson(start);
  readPartialJson('{"another call": [');
  const after = readPartialJson(`${start}3}, {"n"`);
  expect(after).toEqual({ rows: [{ n: 1 }, { n: 23 }, {}] });
  expect(after.rows[0]).toBe(before.rows[0]);
  expect(before).toEqual({ rows: [{ n: 1 }, { n: 2 }] });
});

test('a text reads the same in pieces as at once, and in the end as JSON', () => {
  const values = fc.jsonValue({ stringUnit: 'binary', maxDepth: 3 });
  let unread = 0;
  // No earlier text is the start of this one, since each begins with its number in blanks and tabs.
  const blanks = () => (++unread).toString(2).replace(/./g, (bit) => ' \t'[bit]);
  const atOnce = (text) => readPartialJson(`${blanks()}\n${text}`);
  fc.assert(
    fc.property(values, fc.integer({ min: 1, max: 9 }), (value, step) => {
      const whole = JSON.stringify(value, undefined, step % 2);
      for (let length = 0; length < whole.length; length += step) {
        const text = whole.slice(0, length);
        expect(JSON.stringify(readPartialJson(text))).toBe(JSON.stringify(atOnce(text)));
      }
      expect(JSON.stringify(readPartialJson(whole))).toBe(JSON.stringify(value));
    }),
    RUNS,
  );
});

test('a string with a million escapes, and a key named `__proto__`, are read', () => {
  const text = '\n'.repeat(1_000_000);
  expect(readPartialJson(JSON.stringify([text]).slice(0, -2))[0] === text).toBe(true);
  expect(Object.keys(readPartialJson('{"__proto__": {"a": 1'))).toEqual(['__proto__']);
});

test.each(['Sure!', '{"a" 1 ', '{a: 1', '[1}', '{} {', '[1]]', '1, 2', '["\n', '{"a":}', '[1,]'])(
  '%j is the start of no JSON',
  (text) => expect(readPartialJson(text)).toBeUndefined(),
);
