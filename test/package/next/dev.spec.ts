import { expect } from '@playwright/test';
import { freePort, startSink } from '../../support/ports.ts';
import { prompt } from '../steps.ts';
import { button, messages, NEXT, test } from './site.ts';

test('the dev server syncs two tabs, and a hot reload leaves one connection in each', async ({
  site,
  context,
}) => {
  const port = await freePort();
  const start = `exec ${NEXT} dev -H 127.0.0.1 -p ${port}`;
  // The dev server asks the registry for the newest version of Next.js.
  const sink = await startSink();
  const variables = { CHAT_DB: 'dev.db', npm_config_registry: sink.url };
  const dev = await site.workspace.serveWith(site.project, port, start, variables);
  const problems = [];
  context.on('weberror', (event) => problems.push(event.error().message));
  context.on('console', (line) => line.type() === 'error' && problems.push(line.text()));
  const [first, second] = [await context.newPage(), await context.newPage()];
  await first.goto(`http://127.0.0.1:${port}`);
  await prompt(first, 'ada', 'Name');
  await first.waitForURL('**/chat/*');
  await second.goto(first.url());
  for (const tab of [first, second])
    await expect(tab.locator('aside').getByRole('status')).toHaveText('online');
  await prompt(first, 'before');
  await expect(messages(second)).toHaveText(['before', 'You said: before']);
  await button(second, 'Regenerate').waitFor();

  await first.evaluate(() => (window.sameLoad = true));
  await site.edit('lib/sync.js', 'export const', 'globalThis.edited = true;\nexport const');
  for (const tab of [first, second]) await tab.waitForFunction(() => window.edited);
  await prompt(second, 'after');
  await expect(messages(first).last()).toHaveText('You said: after');
  expect(await first.evaluate(() => window.sameLoad)).toBe(true);
  const { held } = await first.evaluate(() => navigator.locks.query());
  expect(held.filter(({ name }) => name.startsWith('throughline:tab:'))).toHaveLength(2);
  expect(problems).toEqual([]);
  await dev.stop();
  sink.close();
});
