import { expect, test } from '@playwright/test';
import { startSite } from './site.ts';

/** One user's sitting. Resolves all that was shown, told, posted and stored. */
async function converse(tab, site) {
  const shown = [];
  const told = () => tab.evaluate(() => JSON.parse(sessionStorage.told ?? '[]'));
  const click = (name) => tab.getByRole('button', { name, exact: true }).click();
  const last = tab.locator('article').last();
  let replies = 0;

  /** Waits for the end of this many more replies. */
  async function settles(count, text, status = 'ready') {
    replies += count;
    const finished = async () => (await told()).filter(([kind]) => kind === 'finish').length;
    await expect.poll(finished, { intervals: [20] }).toBe(replies);
    await expect(tab.getByRole('status')).toHaveText(status);
    await expect(last).toContainText(text);
    // The SDK stops reading at an error, and we show the reply as the server stores it.
    shown.push(
      await tab.locator(status === 'error' ? '[role=alert]' : 'article').allTextContents(),
    );
  }
  async function type(text, button = 'Send') {
    await tab.getByLabel('Prompt').fill(text);
    await click(button);
  }

  await tab.goto(`${site.url}/login?user=ada`);
  await tab.goto(site.url);
  await type('<b>héllo</b> 🌍');
  await settles(1, 'Re: <b>héllo</b> 🌍');
  await type('think hard', 'Send with all');
  await settles(1, 'Let me see.');
  await click('Regenerate');
  await settles(1, '{"model":"large"}');
  await type('stream', 'Edit');
  await settles(1, ' 29 30');
  await type('something else', 'Edit in place');
  await settles(1, 'Re: something else');

  const buffer = Buffer.from([137, 80, 78, 71, 0, 255]);
  await tab.getByLabel('Files').setInputFiles({ name: 'é.png', mimeType: 'image/png', buffer });
  await type('a picture');
  await settles(1, 'Re: a picture');
  await tab.getByLabel('Files').setInputFiles([]);
  await click('Regenerate by id');
  await settles(1, 'Re: a picture');

  await type('weather');
  await settles(1, '"degrees":21');
  await type('locate');
  await settles(2, 'Got [{"type":"json","value":{"lat":59.9}}]');
  await type('approve');
  await settles(1, 'approval-requested');
  await tab.reload();
  await click('Allow');
  await settles(1, '"deployed":true');
  await type('both');
  await settles(1, 'tool-locate output-available');
  await click('Deny');
  await settles(1, 'output-denied');

  await tab.getByLabel('Automatic').uncheck();
  await type('approve');
  await settles(1, 'approval-requested');
  await click('Allow');
  await settles(0, 'approval-responded');
  await click('Go on');
  await settles(1, '"deployed":true');

  site.options.intercept = async ({ method }, response) =>
    method === 'POST' && !!response.writeHead(429).end('Too many messages.');
  await type('refused at first');
  await settles(1, 'refused at first', 'error');
  site.options.intercept = async () => false;
  await click('Regenerate');
  await settles(1, 'Re: refused at first');
  await type('fail');
  await settles(1, 'Re: fail', 'error');
  await click('Regenerate');
  await settles(1, 'Re: fail', 'error');
  await type('hold', 'Edit');
  await expect(last).toContainText('Re: hold');
  await click('Stop');
  await settles(1, 'Re: hold');
  await type('locate');
  await settles(1, 'tool-locate output-available');
  await type('the end');
  await settles(1, 'Re: the end');
  // A route that is posted only this message never hears of that output, and we show what it has.
  if (site.options.kind === 'last') shown.pop();

  const stored = () => site.chatsOf('ada').get('chat é').messages;
  await expect.poll(() => JSON.stringify(stored().at(-1))).toContain('Re: the end');
  const posts = site.log
    .filter(({ method }) => method === 'POST')
    .map(({ path, user, body, headers }) => [
      path,
      user,
      headers['content-type'],
      headers['x-app'],
      body,
    ]);
  // `onToolCall` comes before `onFinish` there, and after it here.
  const calls = (await told()).toSorted(([a], [b]) => Number(a === 'tool') - Number(b === 'tool'));
  return { posts, shown, calls, stored: stored() };
}

for (const version of [6, 7]) {
  for (const kind of ['whole', 'last']) {
    test(`on ai ${version} and a route that is posted the ${kind === 'whole' ? 'whole history' : 'last message'}, our hook does what the SDK's does`, async ({
      browser,
    }) => {
      const sittings = {};
      for (const hook of ['theirs', 'ours']) {
        const site = await startSite({ hook, version, kind });
        const context = await browser.newContext();
        const errors = [];
        context.on('weberror', (error) => errors.push(error.error()));
        try {
          sittings[hook] = await test.step(hook, async () =>
            converse(await context.newPage(), site),
          );
        } finally {
          await context.close();
          await site.close();
        }
        expect(errors).toEqual([]);
      }
      const { theirs, ours } = sittings;
      expect(theirs.posts).toHaveLength(23);
      for (const [index, post] of theirs.posts.entries()) {
        expect(ours.posts[index], `request ${index}`).toEqual(post);
      }
      expect(ours).toEqual(theirs);
    });
  }
}
