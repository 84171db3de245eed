import fc from 'fast-check';
import { expect, test } from 'vitest';
import { share } from '../../src/client/share.ts';

const item = fc.record({ id: fc.nat(6), text: fc.constantFrom('a', 'b') });
const value = fc.oneof(fc.jsonValue({ maxDepth: 3 }), fc.array(fc.oneof(item, fc.nat(2))));

test('it gives the new value, and leaves the old one alone', () => {
  const property = fc.property(value, value, (before, after) => {
    const original = JSON.stringify(before);
    expect(JSON.stringify(share(before, after))).toBe(JSON.stringify(after));
    expect(JSON.stringify(before)).toBe(original);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('what has not changed keeps its identity, also when it has moved', () => {
  const before = { rows: [{ id: 'a', parts: [{ text: 'x' }] }, { id: 'b' }], error: undefined };
  expect(share(before, { rows: structuredClone(before.rows) })).toBe(before);
  const { rows } = share(before, {
    rows: [{ id: 'b' }, { ...structuredClone(before.rows[0]), n: 1 }],
  });
  expect(rows[0]).toBe(before.rows[1]);
  expect(rows[1].parts).toBe(before.rows[0].parts);
});

test('a key named __proto__ stays a key', () => {
  const shared = share({}, JSON.parse('{"__proto__":{"polluted":true}}'));
  expect([Object.keys(shared), shared.polluted]).toEqual([['__proto__'], undefined]);
});
