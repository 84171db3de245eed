import { expect, test } from '../support/fixtures.ts';
import { audit } from './audit.ts';
import { openSession, painted, say } from './helpers.ts';

test('leaves raw HTML, script links and images inert', async ({ host, open, context }) => {
  const requests = [];
  context.on('request', (request) => requests.push(request.url()));
  // Another origin than the page's, which is the proxy's.
  const pixel = `${host.url}/pixel.png`;
  const text = [
    '<script>window.ran = true</script>',
    `<img src="${pixel}" onerror="window.ran = true">`,
    '[run](javascript:window.ran=true) [data](data:text/html,hi) [local](/host/delete)',
    `![chart](${pixel}) [docs](${host.url}/docs)`,
  ].join('\n\n');
  const { app } = await openSession({ host, open }, (id) => host.addRow(id, say(text)));

  await expect(app.log).toContainText('<script>window.ran = true</script>');
  await expect(app.log.locator('script, img')).toHaveCount(0);
  await expect(app.log.getByRole('link')).toHaveText(['[image: chart]', 'docs']);
  await expect(app.log.getByRole('link').last()).toHaveAttribute('rel', /noreferrer/);
  expect(requests).not.toContain(pixel);
});

test("the page's own policy blocks inline scripts and other origins' images", async ({
  host,
  page,
}) => {
  await page.route('/', async (route) => {
    const body = await (await route.fetch()).text();
    await route.fulfill({ body, contentType: 'text/html' });
  });
  await page.goto('/');
  await page.evaluate((pixel) => {
    window.blocked = [];
    addEventListener('securitypolicyviolation', (event) => blocked.push(event.effectiveDirective));
    const script = Object.assign(document.createElement('script'), { text: 'window.ran = true' });
    document.body.append(script, Object.assign(new Image(), { src: pixel }));
  }, `${host.url}/pixel.png`);
  await expect.poll(() => page.evaluate('blocked.sort()')).toEqual(['img-src', 'script-src-elem']);
  expect(await page.evaluate('window.ran')).toBeUndefined();
});

test("shows users' text as typed, and agents' as Markdown", async ({ host, open }) => {
  const { app } = await openSession({ host, open });
  const typed = '  **not bold**\n\n\tשלום 👩‍👩‍👧 <b>';
  await app.send(typed);
  const mine = app.log.locator('[data-row-id][data-role=user] [data-text]');
  await expect(mine).toBeVisible();
  expect(await mine.innerText()).toBe(typed);
  await expect(app.log.locator('[data-role=agent] strong')).toHaveText('not bold');
});

test('copies a code block, also without the clipboard API', async ({ host, open }) => {
  const { app } = await openSession({ host, open }, (id) =>
    host.addRow(id, say('```ts\nconst a = "<1>";\n```\n\n```\n\tsecond\n```')),
  );
  await expect(app.log.locator('.hljs-keyword')).toHaveText('const');
  const blocks = app.log.locator('.code-block');
  async function copyAndPaste(block) {
    await block.getByRole('button', { name: 'Copy code' }).click();
    await expect(block).toContainText('Copied');
    await app.prompt.clear();
    await app.prompt.press('ControlOrMeta+v');
  }

  await copyAndPaste(blocks.first());
  await expect(app.prompt).toHaveValue('const a = "<1>";');
  await app.page.evaluate('delete Navigator.prototype.clipboard');
  await copyAndPaste(blocks.last());
  await expect(app.prompt).toHaveValue('\tsecond');
});

test('copies a message as it was written', async ({ host, open }) => {
  const text = '**Bold** and `code`\n\n- שלום';
  const { app } = await openSession({ host, open }, (id) => host.addRow(id, say(text)));
  await expect(app.log.locator('strong')).toBeVisible();
  await app.log.getByRole('button', { name: 'Copy message' }).press('Enter');
  await expect(app.log).toContainText('Copied');
  await app.prompt.press('ControlOrMeta+v');
  await expect(app.prompt).toHaveValue(text);
});

test('shows who sent a prompt, and parts that it does not know', async ({ host, open }) => {
  const sibling = await host.createSession({ title: 'Release <b>' });
  const { app } = await openSession({ host, open }, async (id) => {
    await host.seedSiblingPrompt(id, 'Check the changelog', sibling);
    await host.addRow(id, { role: 'agent', parts: [{ type: 'x-chart', points: 42 }] });
  });
  await app.log.getByRole('button', { name: '1 step' }).click();
  await app.log.getByRole('button', { name: 'Other content x-chart' }).click();
  await expect(app.log).toContainText('"points": 42');

  await app.row('Check the changelog').getByRole('link', { name: 'From Release <b>' }).click();
  await expect(app.log).toHaveAttribute('data-session-id', sibling);
});

test('typesets TeX and colours output, also when first needed offline', async ({
  host,
  open,
  network,
}) => {
  const id = await host.createSession();
  const output = '\x1b[32mpassed\x1b[0m 10%\r\x1b[31mfailed\x1b[0m';
  await host.addRow(id, {
    role: 'agent',
    parts: [
      { type: 'text', text: 'Look.' },
      { type: 'reasoning', text: String.raw`\[ \{x\} \, a*b*c \] at $4 or $7, and $\nosuch$` },
      { type: 'tool', name: 'test', state: 'done', output },
    ],
  });
  const app = await open(id);
  await app.phase('live');
  await app.shellReady();
  network.down();
  await app.offline();

  await app.log.getByRole('button', { name: 'Reasoning' }).click();
  await expect(app.log.locator('.katex-html')).toHaveText(/^\{x\}\s*a∗b∗c$/);
  await expect(app.log.locator('.reasoning')).toContainText(String.raw`at $4 or $7, and $\nosuch$`);
  expect(
    await app.page.evaluate(async () => (await document.fonts.load('1em KaTeX_AMS')).length),
  ).toBe(1);
  await app.log.getByRole('button', { name: 'test' }).click();
  await expect(app.log.locator('.output .ansi-red')).toHaveText('failed');
  await expect(app.log.locator('.output')).toHaveText('failed');
});

test('gives each line its own direction', async ({ host, open }) => {
  const text = 'שלום עולם\nrun(a);';
  const { app } = await openSession({ host, open }, async (id) => {
    for (const role of ['user', 'agent']) await host.addRow(id, say(text, role));
  });
  await expect(app.log.locator('[data-text]')).toHaveCount(2);
  const inOrder = await app.log.locator('[data-text]').evaluateAll((parts) =>
    parts.map((part) => {
      const node = document.createNodeIterator(part, NodeFilter.SHOW_TEXT).nextNode();
      const leftOf = (character) => {
        const range = new Range();
        range.setStart(node, node.data.indexOf(character));
        range.setEnd(node, node.data.indexOf(character) + 1);
        return range.getBoundingClientRect().left;
      };
      return leftOf('r') < leftOf(';') && leftOf('ע') < leftOf('ש');
    }),
  );
  expect(inOrder).toEqual([true, true]);
});

test('a long paste does not jump as it is scrolled through on a phone', async ({ host, open }) => {
  const paste = 'A line that is short on a desktop, and wraps twice on a phone.\n'.repeat(480);
  const { id, app } = await openSession({ host, open });
  await app.page.setViewportSize({ width: 390, height: 700 });
  await host.addRow(id, say(paste, 'user'));
  await expect(app.log).toContainText('wraps twice');
  await painted(app);
  const heights = await app.log.evaluate(async (log) => {
    const seen = new Set();
    while (log.scrollTop > 0) {
      seen.add(log.querySelector('[data-text]').offsetHeight);
      log.scrollBy(0, -2000);
      for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
    }
    return [...seen];
  });
  expect(heights).toHaveLength(1);
});

test('a growing reply leaves the selection, the focus and scrolled code alone', async ({
  host,
  open,
}) => {
  const { id, app } = await openSession({ host, open });
  let text = `- Run it:\n  \`\`\`js\n  run(${'argument, '.repeat(40)});\n  \`\`\`\n- Keep these **chosen words`;
  const rowId = await host.addRow(id, say(text));
  const code = app.log.locator('pre');
  await expect(code).toBeVisible();
  await code.evaluate((pre) => {
    pre.focus();
    pre.scrollLeft = 300;
    const last = pre.closest('ul').lastChild.lastChild;
    const start = last.data.indexOf('chosen');
    getSelection().setBaseAndExtent(last, start, last, start + 'chosen'.length);
  });

  const prose = 'A paragraph, of which there are many.\n\n'.repeat(200);
  for (const [piece, sign] of [
    [' and more', 'and more'],
    ['** in bold', 'in bold'],
    ['\n\n- Spaced[^1]', 'Spaced'],
    [`\n\n${prose}[^1]: The note.`, 'The note.'],
  ]) {
    await host.editRow(id, rowId, (text += piece));
    await expect(app.log).toContainText(sign);
    expect(await app.page.evaluate('getSelection().toString()')).toBe('chosen');
    await expect(code).toBeFocused();
    await expect(code).toHaveJSProperty('scrollLeft', 300);
  }
  await app.log.getByRole('button', { name: 'Note 1' }).click();
  await expect(app.log.getByRole('note')).toBeFocused();
});

test('draws every kind of part, with nothing for axe to find', async ({ host, open, context }) => {
  const requests = [];
  context.on('request', (request) => requests.push(request.url()));
  const remote = `${host.url}/chart.png`;
  const pixel = 'data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==';
  const colours = [31, 32, 33, 34, 35, 36, 2, 41].map((code) => `\x1b[${code}m${code}\x1b[0m`);
  const parts = [
    {
      type: 'text',
      text: '### Done\n\n| | b |\n|-|-|\n| 1 | 2 |\n\n- [x] So[^1]\n\n$$x^2$$\n\n[^1]: Note',
    },
    {
      type: 'plan',
      entries: ['done', 'running', 'pending'].map((state) => ({ text: state, state })),
    },
    {
      type: 'tool',
      name: 'edit',
      state: 'failed',
      output: colours.join(' '),
      result: { changed: 1 },
      previews: [{ type: 'patch', path: 'a.js', patch: '@@ -1 +1 @@\n-old\n+new\u200b\n' }],
    },
    { type: 'file', name: 'dot.gif', url: pixel },
    { type: 'file', name: 'chart.png', mediaType: 'image/png', url: remote },
    { type: 'source', title: 'The docs', url: `${host.url}/docs` },
    { type: 'source', title: 'A script', url: 'javascript:alert(1)' },
    { type: 'data', name: 'weather', data: { degrees: 21 } },
    { type: 'notice', level: 'warning', text: 'Nearly out of context.' },
  ];
  const { app } = await openSession({ host, open }, (id) =>
    host.addRow(id, { role: 'agent', parts }),
  );
  await app.page.setViewportSize({ width: 390, height: 1400 });
  for (const name of ['edit', 'weather']) await app.log.getByRole('button', { name }).click();

  await expect(app.log.getByRole('img', { name: 'In progress' })).toBeVisible();
  await expect(app.log.locator('del')).toHaveText('old');
  await expect(app.log.locator('.output')).toContainText([
    '31 32',
    '"changed": 1',
    '"degrees": 21',
  ]);
  await expect(app.log.getByRole('link')).toHaveText(['dot.gif', 'chart.png', 'The docs']);
  await expect(app.log.locator('img')).toHaveJSProperty('naturalWidth', 1);
  await expect(app.log.locator('.katex, .ansi-cyan')).toHaveCount(2);
  expect(requests).not.toContain(remote);
  await audit(app.page, '.log');
});

test('a reply takes the pointer while it streams and scrolls', async ({ host, open }) => {
  const { app } = await openSession({ host, open }, (id) => host.seed(id, 40));
  await app.send('/stream 100000 2');
  await expect(app.log).toContainText('word50');
  await expect(app.log.locator('.markdown').last()).toBeVisible();
  const missed = await app.log.evaluate(async (log) => {
    const reply = [...log.querySelectorAll('.markdown')].at(-1);
    let frames = 0;
    for (const top = log.scrollTop; log.scrollTop < top + 100;) {
      await new Promise(requestAnimationFrame);
      const { left, top: start } = reply.getBoundingClientRect();
      const y = Math.max(start, log.getBoundingClientRect().top) + 10;
      if (!reply.contains(document.elementFromPoint(left + 10, y))) frames++;
    }
    return frames;
  });
  expect(missed).toBe(0);
});
