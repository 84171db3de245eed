// StrictMode mounts twice only in React's development build, so this builds the app with that.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from '../support/fixtures.ts';
import { openSession, withApp } from './helpers.ts';

test.use(
  withApp((folder) =>
    promisify(execFile)(
      process.execPath,
      ['node_modules/vite/bin/vite.js', 'build', '--outDir', folder],
      { env: { ...process.env, NODE_ENV: 'development' } },
    ),
  ),
);

test('under StrictMode the hooks open a session once, and release it', async ({
  host,
  open,
  context,
}) => {
  const logged = [];
  context.on('console', (message) => logged.push({ type: message.type(), text: message.text() }));
  const { app } = await openSession({ host, open }, (id) => host.seed(id, 150));
  await app.turn('Hello');
  expect(await host.counts()).toMatchObject({ sockets: 1, follows: 1, pages: 1, sends: 1 });

  await app.scrollToStart();
  await app.page.getByRole('link', { name: 'Throughline' }).click();
  await expect.poll(async () => (await host.counts()).follows).toBe(0);
  expect(logged.map(({ text }) => text).join()).toContain('React DevTools');
  expect(logged.filter(({ type }) => type === 'error')).toEqual([]);
});
