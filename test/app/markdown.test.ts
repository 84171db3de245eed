import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from '../../app/text/markdown/parser.ts';
import { readOn } from '../../app/text/markdown/reading.ts';
import { toTree } from '../../app/text/markdown/tree.ts';
import { markupOf, readAll } from './markup.tsx';

const many = (times, line) => Array.from({ length: times }, (_, index) => line(index + 1)).join('');
const flatten = (nodes) => nodes.flatMap((node) => [node, ...flatten(node.children ?? [])]);
const all = (text, kind) =>
  flatten(readAll(text).blocks).filter(({ tag, type }) => (tag || type) === kind);
const textOf = (nodes) =>
  flatten(nodes)
    .filter((node) => typeof node === 'string')
    .join('');
const depthOf = (nodes) => Math.max(0, ...nodes.map((node) => 1 + depthOf(node.children ?? [])));

describe('what was said stays as it was said', () => {
  test.each([
    '2~4 days and 10~15 workers, in ~/src or ~/lib',
    'It costs $4 or $7, from $5-$10, or 5$-7$',
    'That is $5 (in US$), or $20,000 and $30,000.',
    'Set $HOME/bin:$PATH, ${a}/${b} and $DIR/$(date)',
    'Match ^[a-z] or [^0-9] in main.py and README.md',
    '<img src="https://a.example/pixel"> //b.example',
    'Mail me@a+b.example',
    '[Error]: failed',
    'Join $a$b, $dir/$s and $_GET[a].$b',
  ])('%s', (text) => expect(readAll(text).blocks).toMatchObject([{ tag: 'p', children: [text] }]));

  test.each([
    ['~~gone~~', '<p><del>gone</del></p>'],
    ['**注意：**这会删除文件。', '<p><strong>注意：</strong>这会删除文件。</p>'],
    ['これは**「重要」**です', '<p>これは<strong>「重要」</strong>です</p>'],
    ['\ufeff# Title\r\n\r\none\r\ntwo', '<h1>Title</h1><p>one\ntwo</p>'],
    ['one  \ntwo<br><b>', '<p>one<br>two&lt;br&gt;&lt;b&gt;</p>'],
    ['\\[1\\] and \\[see above\\]', '<p>[1] and [see above]</p>'],
    ['7. seven\n8. eight', '<ol start="7"><li>seven</li><li>eight</li></ol>'],
    ['- a\n\n- b', '<ul><li><p>a</p></li><li><p>b</p></li></ul>'],
    ['[run](javascript:alert(1))', '<p><span>run</span></p>'],
    ['![chart](https://a.example/c)', '<p><a href="https://a.example/c">[image: chart]</a></p>'],
  ])('%j', (text, html) => expect(markupOf(text)).toBe(html));

  test('a cell keeps its alignment, and breaks at <br>', () => {
    expect(markupOf('| a |\n| -: |\n| 1<br>2<BR />`<br>` |')).toContain(
      '<td align="right">1<br>2<br><code>&lt;br&gt;</code></td>',
    );
  });

  test.each([
    ['| `string | null` | must not be empty |', ['string | null', 'must not be empty']],
    ['a \\| b | `c || d`', ['a | b', 'c || d']],
    ['| one | two | three | four |', ['one', 'two | three | four']],
    ['| ` | ` |', ['`', '`']],
  ])('the row %s loses no words', (row, cells) => {
    for (const quote of ['', '> ']) {
      const table = ['| a | b |', '| - | - |', row].map((line) => quote + line).join('\n');
      expect(all(table, 'td').map(({ children }) => textOf(children))).toEqual(cells);
    }
  });

  test('only the start of an item is a checkbox', () => {
    const boxes = all('- [x] done [ ] still\n- [ ] open\n\n[x] text', 'checkbox');
    expect(boxes.map(({ checked }) => checked)).toEqual([true, false]);
  });

  test.each([
    ['(see https://a.example/x_(y)).', 'https://a.example/x_(y)'],
    ['**http://localhost:3000/a_b_**', 'http://localhost:3000/a_b'],
    ['www.a.example/?q=(1))+2', 'www.a.example/?q=(1))+2'],
    ['www.a.example/?q=1&copy2;', 'www.a.example/?q=1'],
    ['见https://a.example/%E4%B8%AD。好', 'https://a.example/%E4%B8%AD'],
  ])('the address in %s', (text, address) => {
    expect(all(text, 'a').map(({ children }) => textOf(children))).toEqual([address]);
  });
});

test.each([
  ['\\[ \\{x\\} \\, a*b*c \\] beside $4 or $7', ' \\{x\\} \\, a*b*c ', true],
  ['Let \\(a_1 + b_1\\) be', 'a_1 + b_1', false],
  ['For $5, solve $2x*y*z$.', '2x*y*z', false],
  ['The $n$th term', 'n', false],
  ['The $(k+1)$st term', '(k+1)', false],
  ['H$_2$O', '_2', false],
  ['5$\\mu$m', '\\mu', false],
  ['Then\n$$\na\n\n- b\n$$\nafter', '\na\n\n- b\n', true],
  ['\\[\n\na\n\n\\]', '\n\na\n\n', true],
  ['So $$x^2$$ and `$y$`', 'x^2', true],
  ['Then\n$$\na\n- b\n=\nc\n$$\nafter', '\na\n- b\n=\nc\n', true],
  ['1. Step\n   \\[\n   a \\\\[2pt]\n   + b\n   \\]', '\na \\\\[2pt]\n+ b\n', true],
])('%j has one formula', (text, tex, display) => {
  expect(all(text, 'tex')).toMatchObject([{ tex, display }]);
});

describe('a long reply', () => {
  const prose = many(60, (n) => `Paragraph ${n} says a little about the plan.\n\n`);

  test('finds notes and links that are defined at its end, and keeps unused notes', () => {
    const text = `First[^a] [here].\n\n${prose}[^a]: The note.\n[^b]: Unused.\n\n[here]: https://a.example`;
    expect(all(text, 'note-mark')).toMatchObject([{ label: 'a' }]);
    expect(all(text, 'note').map(({ children }) => textOf(children))).toEqual([
      'The note.',
      'Unused.',
    ]);
    expect(all(text, 'a')).toMatchObject([{ attributes: { href: 'https://a.example' } }]);
  });

  test('is not cut at a blank line in a formula', () => {
    const text = many(200, (n) => `Step ${n}\n\n$$\n${'a + b\n\n'.repeat(9)}c\n$$\n\n`);
    expect(all(text, 'tex')).toHaveLength(200);
  });

  test('takes the end of one formula for no start of another', () => {
    const formulas = all('So $$\nx\n$$\n\nand then\n\n$$\ny\n$$', 'tex');
    expect(formulas.map(({ tex }) => tex.trim())).toEqual(['x', 'y']);
  });

  test('keeps a table, a list and a code block whole', () => {
    const table = `| n | name |\n| - | - |\n${many(200, (n) => `| ${n} | **${'row '.repeat(25)}x** |\n`)}`;
    expect([all(table, 'table').length, all(table, 'strong').length]).toEqual([1, 200]);

    const steps = many(
      50,
      (n) => `${n}. ${'Do this. '.repeat(45)}\n\n    \`\`\`\n    run\n    \`\`\`\n\n`,
    );
    expect(['ol', 'li', 'code'].map((kind) => all(steps, kind).length)).toEqual([1, 50, 50]);

    const code = many(2500, (n) => `const value${n} = a * b; // *${n}*\n\n`);
    expect(readAll(`\`\`\`js\n${code}\`\`\``).blocks).toEqual([
      { type: 'code', code, language: 'js' },
    ]);
    expect(all(`- Step\n  ~~~\n${code.replace(/^(?=.)/gm, '  ')}  ~~~`, 'code')).toMatchObject([
      { code },
    ]);
  });

  test('repeats the head of a table of very many rows', () => {
    const table = `| n |\n| - |\n${many(2000, (n) => `| ${n} |\n`)}`;
    expect(all(table, 'th').length).toBeGreaterThan(1);
    expect(
      all(table, 'td')
        .map(({ children }) => children[0])
        .join(),
    ).toBe(many(2000, (n) => `,${n}`).slice(1));
  });

  test.each([
    many(9000, (n) => ` word${n}`).trim(),
    '😀'.repeat(20_000),
    many(5000, (n) => `\nline ${n}`).trim(),
  ])('loses nothing of one endless paragraph (%#)', (text) => {
    const { blocks } = readAll(text);
    expect(textOf(blocks) === text).toBe(true);
    expect(blocks.every(({ children }) => textOf(children).isWellFormed())).toBe(true);
  });

  test.each([
    ['paragraphs', (n) => `Paragraph *${n}* [x].\n\n`],
    ['items', (n) => `- Item ${n}\n`],
    ['rows', (n) => (n === 2 ? '|-|\n' : `| Row ${n} |\n`)],
    ['lines of code', (n) => (n === 1 ? '```\n' : `line ${n}\n`)],
    ['lines of a quote', (n) => `> Line ${n}\n`],
    ['words', (n) => `word${n} `],
  ])('of %s parses only its end again for a new piece', (_, line) => {
    const text = many(6000, line);
    const before = readAll(text);
    expect(text.length - before.closed.end).toBeLessThan(30_000);
    const { sections } = readOn(`${text}more`, before).closed;
    expect(before.closed.sections.every((section, index) => section === sections[index])).toBe(
      true,
    );
  });
});

describe('a reply that would freeze the tab', () => {
  test('makes a bounded number of cells', () => {
    const text = `${'|a'.repeat(300)}\n${'|-'.repeat(300)}\n${'x\n'.repeat(600)}`;
    expect(all(text, 'td').length).toBeLessThan(1500);
    expect(textOf(readAll(text).blocks).match(/x/g)).toHaveLength(600);
  });

  test.each([
    ['quotes', `${'>'.repeat(5000)} core`],
    ['lists', `${'- '.repeat(3000)}core`],
    [
      'emphasis',
      `${`${'*a _b '.repeat(8)}\n`.repeat(44)}core${`${' b_ a*'.repeat(8)}\n`.repeat(44)}`,
    ],
    ['stars', `${'*'.repeat(900)}core${'*'.repeat(900)}`],
    ['brackets', `${'[!['.repeat(3000)}core${'](a)'.repeat(3000)}`],
    ['notes', `${'[^a]: '.repeat(1000)}core`],
  ])('of nested %s is shallow, and keeps its text', (_, text) => {
    const { blocks } = readAll(text);
    expect(depthOf(blocks)).toBeLessThan(30);
    expect(textOf(blocks)).toContain('core');
  });

  test('of dense markup is cut into shorter sections, each for a step of its own', () => {
    const text = `${'- '.repeat(12)}x\n`.repeat(100);
    const first = readOn(text);
    expect([first.done, first.blocks[0].children.length < 40]).toEqual([false, true]);
    expect(readAll(text, first).blocks[0].children).toHaveLength(100);
  });

  test('is read in steps, and past a limit is left as it is', () => {
    const text = '- *a*\n'.repeat(50_000);
    const first = readOn(text);
    expect(first.done).toBe(false);
    expect(flatten(first.blocks).length).toBeLessThan(5000);

    const { blocks, unformatted } = readAll(text, first);
    expect(unformatted).not.toBe('');
    expect(blocks[0].children.length + unformatted.length / 6).toBe(50_000);
  });
});

describe('properties', () => {
  const BLOCKS = [
    'Plain words, **bold** and `code`.\n',
    'A [link][a], a note[^n] and [b] 😀.\r\n',
    '\n',
    '\n\n',
    '# Heading\n',
    'Title\n===\n',
    '---\n',
    '- item\n',
    '- item\n  - inner\n',
    '1. step\n\n   more\n',
    '> quote\n',
    '| a | b |\n| - | - |\n',
    '| 1 | 2 |\n',
    '```js\n',
    '```\n',
    '    indented\n',
    '\n$$\nx\n- y\n$$\n',
    '\n$$\nx\n\ny\n$$\n',
    '\n[a]: https://a.example "Title"\n',
    '\n[b]: https://b.example\n',
    '\n[a]: https://second.example\n',
    '\n[^n]: A note.\n',
  ];
  const replies = (pieces, times) =>
    fc
      .array(fc.tuple(fc.constantFrom(...pieces), fc.constantFrom(...times)), {
        maxLength: 40,
        size: 'max',
      })
      .map((runs) => runs.map(([piece, count]) => piece.repeat(count)).join(''));

  test('a reply reads the same whether it came whole or in any pieces', () => {
    const marks = ['*', '`', '$', '[', '](', '\\[', '\r', 'word ', '> ', '|', '\ufeff'];
    const cuts = fc.array(fc.tuple(fc.nat(), fc.boolean()), { maxLength: 30, size: 'max' });
    fc.assert(
      fc.property(replies([...BLOCKS, ...marks], [1, 1, 2, 30, 200]), cuts, (text, stops) => {
        let reading;
        const ends = stops.map(([at, rests]) => [at % (text.length + 1), rests]);
        for (const [end, rests] of ends.toSorted(([a], [b]) => a - b)) {
          // The next piece may come before the last has been read to its end.
          reading = (rests ? readAll : readOn)(text.slice(0, end), reading);
        }
        expect(JSON.stringify(readAll(text, reading).blocks)).toBe(
          JSON.stringify(readAll(text).blocks),
        );
      }),
      { seed: 1, numRuns: 60 },
    );
  });

  test('read in sections, a reply is what the parser makes of all of it at once', () => {
    // Each section of a list decides for itself whether its items are spaced.
    const unspaced = (nodes) => JSON.stringify(nodes).replaceAll('"tight"', '"element"');
    fc.assert(
      fc.property(replies(BLOCKS, [1, 1, 2, 12, 40]), (text) => {
        expect(unspaced(readAll(text).blocks)).toBe(
          unspaced(toTree(parse(text, new Map()).tokens)),
        );
      }),
      { seed: 1, numRuns: 150 },
    );
  });
});
