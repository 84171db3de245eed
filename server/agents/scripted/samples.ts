// What the scripted agent shows.

export const MARKDOWN = `## A tour of Markdown

Text can be **bold**, *italic* or \`code\`.

1. Open this session in a second tab.
2. Stop the server.
3. Reload, and read on.

| state | meaning |
| --- | --- |
| waiting | saved here, not sent yet |
| queued | the Host has it, and the agent is busy |

\`\`\`ts
const session = sync.session(await sync.create());
await session.send('Run the tests');
\`\`\`

> Nothing typed is lost.`;

export const DIFF = {
  type: 'diff',
  path: '/project/src/login.js',
  oldText: 'export function signIn(user) {\n  check(user);\n  login();\n}\n',
  newText: 'export function signIn(user) {\n  login();\n}\n',
} as const;

export const LONG_COMMAND = [
  'set -e',
  ...Array.from({ length: 15 }, (_, n) => `cp "src/page ${n + 1}.html" release/`),
  'rm -rf build',
].join('\n');

export const COLOURED_LINES = [
  '\u001B[1mRunning 3 tests\u001B[0m\n',
  '\u001B[32m✓\u001B[0m signs in\n',
  '\u001B[33m-\u001B[0m remembers the user \u001B[2m(skipped)\u001B[0m\n',
  '\u001B[31m✗ signs out\u001B[0m\n',
];

export const STEPS = ['Read the code', 'Write a failing test', 'Mend the fault'];

export const PROPOSAL = `## Plan\n\n${STEPS.map((step, n) => `${n + 1}. ${step}`).join('\n')}`;
