import markdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { GAP } from '../../app/export/read-whole.ts';
import { toMarkdown } from '../../app/export/to-markdown.ts';

const row = (role, part, more?) => ({ role, parts: [part], ...more });
const text = (text) => ({ type: 'text', text });

function html(entries, latest?) {
  const session = { title: '# *A* <b>', phase: 'live', pending: [], ...latest };
  return markdownIt({ html: true }).render(toMarkdown({ entries, latest: session }, 'Agent'));
}

test('no message can swallow or restyle what follows it', () => {
  const page = html([
    row('user', text('```\n<b>2 * 3 * 4</b>\n# not a heading')),
    row('agent', { type: 'tool', name: '<i>', state: 'done', output: '````\n<b>' }),
    row('agent', text('Here:\n\n~~~js\nlet a'), { streaming: true }),
    GAP,
    row('user', text('Go on')),
  ]);
  expect(page.match(/<h\d>.*<\/h\d>/g)).toEqual([
    '<h1># *A* &lt;b&gt;</h1>',
    '<h2>You</h2>',
    '<h2>Agent</h2>',
    '<h2>You</h2>',
  ]);
  expect(page).not.toMatch(/<[bi]>|<em>/);
  expect(page).toMatch(/<strong>\[Cut off.*<strong>\[Messages are missing.*<p>Go on/s);
});

test('edits, plans and prompts that have not left are in it', () => {
  const previews = [{ type: 'diff', path: 'a.js', oldText: 'check();', newText: 'login();' }];
  const page = html(
    [
      row('agent', { type: 'tool', name: 'edit', state: 'denied', previews }),
      row('agent', { type: 'plan', entries: [{ text: 'Read', state: 'done' }] }),
    ],
    { phase: 'cached', pending: [{ state: 'waiting', parts: [text('Later')] }] },
  );
  expect(page).toMatch(/denied.*check\(\).*login\(\).*\[x] Read.*stored copy.*waiting.*Later/s);
});

test('what a terminal printed is plain text', () => {
  const output = '\x1b[2K10%\r\x1b[32mdone\x1b[0m';
  const page = html([
    row('agent', { type: 'tool', name: 'run', state: 'done', output, result: { log: [output] } }),
    row('system', { type: 'notice', level: 'error', text: output }),
  ]);
  expect(page.match(/done|10%|\[\d/g)).toEqual(['done', 'done', 'done', 'done']);
});
