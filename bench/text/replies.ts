// Replies of any size, in characters.
function fill(chars, unit, head = '') {
  let text = head;
  for (let n = 1; text.length < chars; n++) text += unit(n);
  return text.slice(0, chars);
}

const SENTENCE = 'The worker keeps one connection, and every tab reads the same rows from it. ';

const section = (n) => `## Part ${n}

${SENTENCE}It is **ordered**, and \`key\` says [how](https://example.com/${n}). ${SENTENCE.repeat(3)}

1. ${SENTENCE}
2. ${SENTENCE}

| state | meaning |
| - | - |
| waiting | saved, and not sent |

\`\`\`ts
const session${n} = sync.session(await sync.create());
await session${n}.send('Run the tests');
\`\`\`

`;

/** What agents write: a mixed reply, and one endless block. */
export const STREAMED = {
  mixed: (chars) => fill(chars, section),
  table: (chars) => fill(chars, (n) => `| ${n} | ${SENTENCE}|\n`, '| n | text |\n| - | - |\n'),
};

export const prose = (chars) => fill(chars, () => `${SENTENCE.repeat(5)}\n\n`);

const around = (open, close) => (chars) => {
  const times = Math.floor(chars / (open.length + close.length));
  return `${open.repeat(times)}x${close.repeat(times)}`;
};

/** What makes a parser, or the page, work hardest for its size. */
export const NESTED = {
  emphasis: around('*a _b\n', ' b_ a*'),
  brackets: around('[![', '](a)'),
  quotes: around('>', ''),
  lists: (chars) => fill(chars, () => `${'- '.repeat(12)}x\n`),
  marks: (chars) => fill(chars, () => '*a* `b` '),
  'short rows': (chars) => fill(chars, () => 'x\n', `${'|a'.repeat(300)}\n${'|-'.repeat(300)}\n`),
  cells: (chars) =>
    fill(chars, () => `${'|x'.repeat(20)}\n`, `${'|a'.repeat(20)}\n${'|-'.repeat(20)}\n`),
  'code blocks': (chars) => fill(chars, () => '```js\nx\n```\n'),
  formulas: (chars) => fill(chars, () => `$${'\\frac{x}{'.repeat(8)}y${'}'.repeat(8)}$ `),
  notes: (chars) => fill(chars, (n) => `[^${n}] [${n + 9}]\n\n[^${n}]: x\n\n[${n}]: y\n\n`),
};
