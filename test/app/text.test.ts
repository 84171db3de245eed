import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { listingOf } from '../../app/parts/lines.ts';
import { inOrder, suggestedOf } from '../../app/requests/choices.ts';
import { colour } from '../../app/text/ansi.tsx';
import { piecesOf } from '../../app/text/cut.ts';
import { coloursAfter, settle } from '../../app/text/escapes.ts';
import { reveal } from '../../app/text/reveal.tsx';

test('pieces join up to their text, cut no character in two, and stay as the text grows', () => {
  const piece = fc.constantFrom('word ', '\n', '\r\n\r\n', '😀', 'x');
  const runs = fc.array(fc.tuple(piece, fc.constantFrom(1, 3, 3001, 9001)), { maxLength: 12 });
  fc.assert(
    fc.property(runs, fc.nat(), (parts, stop) => {
      const text = parts.map(([one, times]) => one.repeat(times)).join('');
      const pieces = piecesOf(text);
      expect(pieces.join('') === text).toBe(true);
      expect(pieces.every((one) => one.isWellFormed() && one.length <= 12_001)).toBe(true);
      const earlier = piecesOf(text.slice(0, stop % (text.length + 1)));
      expect(earlier.every((one, index) => pieces[index].startsWith(one))).toBe(true);
    }),
    { seed: 1, numRuns: 60 },
  );
});

describe('terminal output', () => {
  test.each([
    ['10%\r50%\r100%\r\ndone\r\n', '100%\ndone\n'],
    ['\x1b[2K\x1b[1Gclean\x1b[?25h\x1b(B\x07', 'clean'],
    ['\x1b]8;;https://a.example\x1b\\link\x1b]8;;\x07', 'link'],
    ['\x1b[31mred\x1b[0m, cut \x1b[3', '\x1b[31mred\x1b[0m, cut '],
  ])('%j settles', (output, shown) => expect(settle(output)).toBe(shown));

  test.each([
    ['31', 'ansi-red'],
    ['1;92', 'ansi-green ansi-bold'],
    ['33', 'ansi-yellow'],
    ['38;5;21', 'ansi-blue'],
    ['38;2;250;0;250', 'ansi-magenta'],
    ['37;41', 'ansi-red ansi-filled'],
    ['30', undefined],
  ])('code %s is drawn as %s', (code, className) => {
    expect(colour(`\x1b[${code}mtext`)[0].props?.className).toBe(className);
  });

  test('a colour holds until it is reset', () => {
    expect(coloursAfter('\x1b[31ma\x1b[0m\x1b[1m\x1b[32mb')).toBe('\x1b[1m\x1b[32m');
  });
});

describe('what a request shows', () => {
  const SIGNS = { added: '+', removed: '-', same: ' ', note: '#', text: '' };
  const draw = (preview) => listingOf(preview).lines.map(({ kind, text }) => SIGNS[kind] + text);
  const diff = (oldText, newText) => draw({ type: 'diff', path: 'a.js', oldText, newText });

  test('a diff has its removed lines', () => {
    expect(diff('check(user);\nlogin();', 'login();')).toEqual(['-check(user);', ' login();']);
    expect(diff('all\n', '')).toEqual(['-all']);
    expect(diff(undefined, 'new\n')).toEqual(['+new']);
  });

  test('line ends show only where they change', () => {
    expect(diff('a\r\nb\r\n', 'a\r\nc\r\n')).toEqual([' a', '-b', '+c']);
    expect(diff('a\r\n', 'a\n')).toEqual(['-a\r', '+a']);
  });

  test('a file that is rewritten whole shows every line of both', () => {
    const file = (word) => Array.from({ length: 20_000 }, (_, n) => word + n).join('\n');
    const listing = listingOf({ type: 'diff', path: 'a', oldText: file('a'), newText: file('b') });
    expect(listing.remark).toBe('+20000 −20000');
  });

  test('a patch loses only the headers that repeat its path', () => {
    const patch = '--- a/q.sql\n+++ b/q.sql\n@@ -1 +1 @@\n--- q.sql\n+++ q.sql\n--- a/other\n';
    expect(draw({ type: 'patch', path: 'q.sql', patch })).toEqual([
      '#@@ -1 +1 @@',
      '--- q.sql',
      '+++ q.sql',
      '#--- a/other',
    ]);
  });

  test.each([
    ['a\u202eb\u2066', 'a‹U+202E›b‹U+2066›'],
    ['rm\u00a0-r\u200b\r\x1b[2K', 'rm‹U+00A0›-r‹U+200B›‹U+000D›‹U+001B›[2K'],
    ['ok\u{e0041}\u3164\ufe0f', 'ok‹U+E0041›‹U+3164›‹U+FE0F›'],
    ['שלום\t👩‍👩‍👧 ❤️ é\n', 'שלום\t👩‍👩‍👧 ❤️ é\n'],
  ])('%j is revealed', (text, shown) => {
    expect(
      reveal(text)
        .map((run) => run.props?.children ?? run)
        .join(''),
    ).toBe(shown);
  });

  test('the narrowest grant comes first, and a lasting one is never suggested', () => {
    const never = { id: 'never', allows: false, lasting: true };
    const always = { id: 'always', allows: true, lasting: true };
    const once = { id: 'once', allows: true, lasting: false };
    const unsaid = { id: 'unsaid', allows: true };
    expect(inOrder([never, always, unsaid, once])).toEqual([once, unsaid, always, never]);
    expect(suggestedOf([always, unsaid, once])).toBe(once);
    expect(suggestedOf([always, never])).toBeUndefined();
  });
});
