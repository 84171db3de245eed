import fc from 'fast-check';
import { expect, test } from 'vitest';
import { apply, diff, equal } from '../../src/shared/patch.ts';

const item = fc.record({
  id: fc.nat(6),
  text: fc.string({ unit: fc.constantFrom('a', '😀'), maxLength: 3 }),
});
const value = fc.oneof(fc.jsonValue({ maxDepth: 3 }), fc.array(fc.oneof(item, fc.nat(2))));

test('applying the difference gives the new value, and leaves the old one alone', () => {
  const property = fc.property(value, value, (before, after) => {
    const original = JSON.stringify(before);
    const patch = diff(before, after);
    expect(patch ? apply(before, patch) : before).toEqual(after);
    expect(JSON.stringify(before)).toBe(original);
    expect(diff(after, structuredClone(after))).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('two values are equal exactly when they have no difference', () => {
  const small = fc.letrec((tie) => ({
    any: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(undefined, null, 0, 'a', 'aa'),
      fc.array(tie('any'), { maxLength: 1 }),
      fc.dictionary(fc.constantFrom('id', 'constructor', '__proto__'), tie('any'), { maxKeys: 2 }),
    ),
  })).any;
  const property = fc.property(small, small, (a, b) => {
    expect(equal(a, b)).toBe(diff(a, b) === undefined);
    expect(equal(a, structuredClone(a))).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});

test('moving one item among many costs what it does among few', () => {
  const steps = [100, 10_000].map((length) => {
    const before = Array.from({ length }, (_, id) => ({ id, running: false }));
    const after = [{ id: 50, running: true }, ...before.toSpliced(50, 1)];
    const patch = diff(before, after);
    expect(apply(before, patch)).toEqual(after);
    expect(apply(before, patch).at(-1)).toBe(before.at(-1));
    return patch.items.length;
  });
  expect(steps).toEqual([3, 3]);
});

test('a key named __proto__ stays a key', () => {
  const patched = apply({}, diff({}, JSON.parse('{"__proto__":{"polluted":true}}')));
  expect([Object.keys(patched), patched.polluted]).toEqual([['__proto__'], undefined]);
});
