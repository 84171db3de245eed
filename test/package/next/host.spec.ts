import { join } from 'node:path';
import { expect } from '@playwright/test';
import { freePort } from '../../support/ports.ts';
import { run, snippets } from '../consumer.ts';
import { prompt } from '../steps.ts';
import { NEXT, test } from './site.ts';

const AGENT = `
  import { once } from 'node:events';
  import { setTimeout } from 'node:timers/promises';
  export const authenticate = ({ request }) => /user=(\\w+)/.exec(request.headers.cookie)?.[1];
  export async function* agent({ text, user }) {
    const stopping = once(process, 'SIGTERM');
    yield user + ' said';
    await stopping;
    await setTimeout(1000);
    yield ' ' + text;
  }`;
const WORKER = `
  import { embedded } from 'throughline/hosts/embedded';
  import { startWorker } from 'throughline/worker';
  startWorker({ host: () => embedded({ url: location.origin + '/host' }) });`;
/** The build would otherwise look for upgrades online. */
const CONFIG = `
  import config from './recipe.config.js';
  export default { ...config, experimental: { agentUpgrade: false } };`;
const LAYOUT = 'export default ({ children }) => <html><body>{children}</body></html>;';
const PAGE = `
  'use client';
  import { useChat } from 'throughline/ai-sdk';
  import { useStatus } from 'throughline/react';
  import { sync } from '../lib/sync.js';
  export default function Page() {
    const { messages, sendMessage } = useChat(sync, 'one');
    return (
      <form action={(form) => void sendMessage({ text: form.get('text') })}>
        {messages.map(({ id, parts }) => <p key={id}>{parts.map((part) => part.text)}</p>)}
        <input name="text" aria-label="Prompt" />
        <output>{useStatus(sync).connection}</output>
      </form>
    );
  }`;

test('the Host runs beside Next.js as the docs say, and SIGTERM lets a turn end', async ({
  site,
  context,
}) => {
  const { workspace } = site;
  const [port, hostPort] = [await freePort(), await freePort()];
  const recipe = await snippets('docs/next.md', 'A Host beside');
  const project = await workspace.write('beside', {
    ...recipe,
    'host.js': recipe['host.js'].replace('4871', hostPort),
    'recipe.config.js': recipe['next.config.js'].replace('4871', hostPort),
    'next.config.js': CONFIG,
    'package.json': '{ "type": "module" }',
    'agent.js': AGENT,
    'app/layout.jsx': LAYOUT,
    'app/page.jsx': PAGE,
    'lib/sync.worker.js': WORKER,
    'lib/sync.js': (await snippets('README.md'))['sync.js'],
  });
  // Turbopack does not follow a link out of the project.
  await run(project, 'cp', '-al', join(site.project, 'node_modules'), '.');
  await run(project, 'sh', '-c', `${NEXT} build`);
  const ORIGIN = `http://localhost:${port}`;
  const start = `exec ${NEXT} start -H 127.0.0.1 -p ${port}`;
  const serve = () => workspace.serveWith(project, port, start, { ORIGIN });
  await context.addCookies([{ name: 'user', value: 'ada', url: ORIGIN }]);
  const tab = await context.newPage();
  async function ask(text) {
    await expect(tab.getByRole('status')).toHaveText('online');
    await prompt(tab, text);
    await expect(tab.locator('p').last()).toHaveText('ada said');
  }

  const first = await serve();
  await tab.goto(ORIGIN);
  await ask('with a tab');
  expect(await first.stop(), 'the exit code of Next.js').toEqual([143, null]);
  await expect(tab.locator('p')).toHaveText(['with a tab', 'ada said with a tab']);

  const second = await serve();
  await ask('with none');
  await tab.goto('about:blank');
  await second.stop();
  const third = await serve();
  await tab.goto(ORIGIN);
  await expect(tab.locator('p').last()).toHaveText('ada said with none');
  await third.stop();
});
