import { expect, test } from '../support/fixtures.ts';
import { openSession, say } from './helpers.ts';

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

test('shows who sent a prompt, and parts that it does not know', async ({ host, open }) => {
  const sibling = await host.createSession({ title: 'Release <b>' });
  const { app } = await openSession({ host, open }, async (id) => {
    await host.seedSiblingPrompt(id, 'Check the changelog', sibling);
    await host.addRow(id, { role: 'agent', parts: [{ type: 'x-chart', points: 42 }] });
  });
  await expect(app.log).toContainText('cannot be shown: x-chart');

  await app.row('Check the changelog').getByRole('link', { name: 'From Release <b>' }).click();
  await expect(app.log).toHaveAttribute('data-session-id', sibling);
});
