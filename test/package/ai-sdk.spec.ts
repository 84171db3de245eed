import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import manifest from '../../package.json' with { type: 'json' };
import { freePort } from '../support/ports.ts';
import { CHECKOUT, INSTALL, run, snippets } from './consumer.ts';
import { prompt, test, twoTabs } from './steps.ts';

const fixture = (name) => readFile(new URL(`fixtures/${name}`, import.meta.url), 'utf8');
const button = (tab, name) => tab.getByRole('button', { name, exact: true });

test("the README's agent runs as printed, and so do the service worker and the Vite plugin in the docs", async ({
  workspace,
  context,
}) => {
  const files = await snippets('README.md');
  const project = await workspace.write('project', {
    ...files,
    'gateway.js': await fixture('gateway.js'),
  });
  await workspace.tarball(project);
  const readme = await readFile(join(CHECKOUT, 'README.md'), 'utf8');
  const [setUp, start] = /```sh\n(npm init.*?)```/s.exec(readme)[1].split(/&& (?=node )/);
  await run(project, 'sh', '-ec', setUp);
  const [PORT, devPort] = [await freePort(), await freePort()];
  const env = { PORT, NODE_OPTIONS: '--import ./gateway.js' };
  const serve = () => workspace.serveWith(project, PORT, `exec ${start}`, env);

  const server = await serve();
  const [first, second] = await twoTabs(context, server.url);
  await prompt(first, 'héllo 🌍');
  await expect(second.locator('p')).toHaveText(['héllo 🌍', 'Message 1 was: héllo 🌍']);
  await server.stop();
  await prompt(second, 'offline');
  await expect(first.locator('p').last()).toHaveText('offline');
  const again = await serve();
  await expect(first.locator('p').last()).toHaveText('Message 3 was: offline');
  await again.stop();

  const plugin = `vite-plugin-pwa@${manifest.devDependencies['vite-plugin-pwa']}`;
  await run(project, 'npm', ...INSTALL, plugin);
  await workspace.write('project', {
    ...(await snippets('docs/guide.md')),
    'chat.jsx': `import './shell.js';\n${files['chat.jsx']}`,
  });
  await run(project, 'npx', '--no', '--', 'vite', 'build');
  const withShell = await serve();
  const chat = first.url();
  await first.reload();
  await first.evaluate(() => navigator.serviceWorker.ready.then(() => {}));
  await expect(first.locator('p').last()).toHaveText('Message 3 was: offline');
  // With no tab left, the sync worker's script has to come from the service worker too.
  await Promise.all([first.close(), second.close(), withShell.stop()]);
  const offline = await context.newPage();
  await offline.goto(chat);
  await expect(offline.locator('p').first()).toHaveText('héllo 🌍');
  await offline.close();

  const { 'vite.config.js': config } = await snippets('docs/server.md');
  await workspace.write('project', { ...files, 'vite.config.js': config });
  const dev = await workspace.serveWith(project, devPort, `exec npx vite --port ${devPort}`);
  const [tab] = await twoTabs(context, dev.url);
  await prompt(tab, 'one');
  await expect(tab.locator('p')).toHaveText(['one', 'You said: one']);
  // Vite restarts its server for this, and then reloads the page.
  const reloaded = tab.waitForEvent('load');
  await workspace.write('project', { 'vite.config.js': config.replace('You said', 'I heard') });
  await reloaded;
  await prompt(tab, 'two');
  await expect(tab.locator('p')).toHaveText(['one', 'You said: one', 'two', 'I heard: two']);

  await workspace.write('project', { 'types.ts': await fixture('types.ts') });
  const tsc = join(CHECKOUT, 'node_modules/typescript/bin/tsc');
  const flags = '--strict --noEmit --skipLibCheck --module nodenext --types node'.split(' ');
  for (const version of ['6', '7']) {
    await run(project, 'npm', ...INSTALL, `ai@${version}`, '@types/node@20', '@types/react');
    await run(project, 'node', tsc, ...flags, 'types.ts');
  }
});

/** What the example's component must do, whichever hook it is on. */
async function converse(tab) {
  const replies = tab.locator('article.assistant');
  const send = async (text) => {
    await tab.getByLabel('Prompt').fill(text);
    await button(tab, 'Send').click();
  };

  await send('<b>héllo</b> 🌍');
  await expect(tab.locator('article')).toHaveText(['<b>héllo</b> 🌍', 'You said: <b>héllo</b> 🌍']);

  await send('Book a table');
  await expect(replies.nth(1)).toContainText('bookTable{"guests":2}');
  await expect(button(tab, 'Stop')).toBeDisabled();
  await button(tab, 'Allow').dblclick();
  await expect(replies.nth(1)).toContainText('→ {"table":12,"guests":2}Table 12 is yours.');
  await send('Book another');
  await button(tab, 'Deny').click();
  await expect(replies.nth(2)).toContainText('DeniedNot booked.');

  await send('Tell a story');
  await expect(replies.nth(3)).toContainText('and then');
  await button(tab, 'Stop').click();
  await send('Now fail');
  await expect(tab.getByRole('alert')).toHaveText('An error occurred.');
  await send('Bye');
  await expect(replies.last()).toHaveText('You said: Bye');
  await expect(tab.getByRole('alert')).toBeHidden();
  await expect(replies.nth(3)).not.toContainText('The end.');

  await send('Roll the dice');
  await expect(replies.last()).toContainText('Roll 1 is');
  await expect(tab.getByRole('alert')).toBeHidden();
  await button(tab, 'Regenerate').dblclick();
  await expect(replies.last()).toContainText('Roll 2 is');
  await expect(tab.getByRole('alert')).toBeHidden();
  await button(tab, 'Edit my last message').click();
  await tab.getByLabel('Images').setInputFiles(join(CHECKOUT, 'docs/screenshot.png'));
  await send('Look');
  await expect(replies.last()).toHaveText('I see screenshot.png.');
  await expect(tab.getByRole('log')).not.toContainText('Roll');
  await expect(tab.getByRole('img', { name: 'screenshot.png' })).not.toHaveJSProperty(
    'naturalWidth',
    0,
  );

  await button(tab, 'Edit my last message').click();
  await expect(tab.getByText('Editing your message')).toBeVisible();
  await send('Look again');
  await expect(tab.locator('article.user').last()).toHaveText('Look again');
  await expect(replies.last()).toHaveText('I see screenshot.png.');

  await button(tab, 'Edit my last message').click();
  await tab.getByLabel('Prompt').press('Escape');
  await send('Something new');
  await expect(replies.last()).toHaveText('You said: Something new');
  await expect(tab.getByRole('log')).toContainText('Look again');
}

test("the ai-sdk example's component does the same on the SDK's hook and on ours, which adds tabs and offline", async ({
  workspace,
  context,
}, testInfo) => {
  const project = await workspace.example('ai-sdk', '@ai-sdk/react@3.0.328');
  const read = (name) => readFile(join(project, name), 'utf8');
  expect((await read('server.js')).trimEnd().split('\n').length).toBeLessThan(30);
  const PORT = await freePort();
  const serve = (command) =>
    workspace.serveWith(project, PORT, command, { PORT, ANTHROPIC_API_KEY: '' });

  const server = await serve('exec npm run dev');
  const ada = await context.newPage();
  await ada.goto(server.url);
  await button(ada, 'New chat').dblclick();
  await converse(ada);
  await expect(ada.getByRole('listitem')).toHaveCount(1);
  await ada.screenshot({ path: testInfo.outputPath('example.png'), fullPage: true });

  const second = await context.newPage();
  await second.goto(ada.url());
  await expect(second.locator('article')).toHaveText(
    await ada.locator('article').allTextContents(),
  );
  await prompt(ada, 'Book again');
  await expect(button(second, 'Allow')).toBeVisible();
  await second.reload();
  await button(second, 'Allow').click();
  await expect(ada.locator('article').last()).toContainText('Table 12 is yours.');

  await second.goto(ada.url().replace('#', '?user=grace#'));
  await expect(second.getByText('grace is online')).toBeVisible();
  await expect(second.locator('article, li')).toHaveCount(0);

  // A hot reload keeps the component's state, where loading the page again would not.
  const component = await read('Chat.jsx');
  await ada.getByLabel('Prompt').fill('A draft');
  await writeFile(join(project, 'Chat.jsx'), component.replace('>Send<', '>Post<'));
  await expect(button(ada, 'Post')).toBeVisible();
  await expect(ada.getByLabel('Prompt')).toHaveValue('A draft');

  await server.stop();
  await expect(ada.getByRole('status')).not.toHaveText('online');
  await button(ada, 'Post').click();
  await expect(ada.getByText('“A draft” is waiting.')).toBeVisible();
  const again = await serve('exec npm run dev');
  await expect(ada.locator('article').last()).toHaveText('You said: A draft');
  await Promise.all([ada.close(), second.close(), again.stop()]);

  const onTheirs = component
    .replace("from 'throughline/ai-sdk'", "from '@ai-sdk/react'")
    .replace('useChat(sync, id)', 'useChat({ id, sendAutomaticallyWhen })');
  await workspace.write('ai-sdk', {
    'Chat.jsx': onTheirs,
    'App.jsx': `import { Chat } from './Chat.jsx'; export const App = () => <Chat id="a" />;`,
    'server.js': await fixture('route.js'),
  });
  await appendFile(
    join(project, 'Chat.jsx'),
    "import { lastAssistantMessageIsCompleteWithApprovalResponses as sendAutomaticallyWhen } from 'ai';",
  );
  const tab = await context.newPage();
  await tab.goto((await serve('exec npm run dev')).url);
  await converse(tab);
});
