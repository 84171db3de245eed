import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { build } from 'vite';
import manifest from '../../package.json' with { type: 'json' };
import { deadLinks } from '../support/links.ts';
import { freePort } from '../support/ports.ts';
import { CHECKOUT, INSTALL, run, snippets } from './consumer.ts';
import { prompt, test, twoTabs } from './steps.ts';

const BUNDLERS = ['vite@8.4.6', 'webpack@5.114.2', 'webpack-cli@6'];
const DOCUMENTED_HOST = 'http://localhost:4870';

const page = (script) =>
  `<!doctype html><meta charset="utf-8"><body><script type="module" src="${script}"></script>`;

for (const source of ['tarball', 'gitUrl']) {
  test(`installed from a ${source}, the command and the README's snippet work`, async ({
    workspace,
    context,
  }) => {
    const project = await workspace.write('project', { 'package.json': '{ "type": "module" }' });
    await run(project, 'npm', ...INSTALL, await workspace[source](), ...BUNDLERS);
    const installed = await readdir(join(project, 'node_modules'));
    expect(installed.filter((name) => ['react', 'ai', 'pg'].includes(name))).toEqual([]);
    expect(deadLinks(join(project, 'node_modules/throughline'))).toEqual([]);
    expect(await run(project, 'npx', '--no', '--', 'throughline', '--version')).toContain(
      manifest.version,
    );

    const rendering = `import { connect } from 'throughline';
      console.log(connect({ account: 'me', worker() {} }).session('s').getSnapshot().phase);`;
    expect(await run(project, 'node', '--input-type=module', '-e', rendering)).toBe('loading\n');
    const serving = `console.log(Object.keys(await import('throughline/server')).join())`;
    expect(await run(project, 'node', '--input-type=module', '-e', serving)).toBe(
      `${SERVER_EXPORTS.join()}\n`,
    );

    const devPort = await freePort();
    const origins = {
      vite: await workspace.serve(join(project, 'dist')),
      webpack: await workspace.serve(join(project, 'webpack')),
      'vite dev': `http://localhost:${devPort}`,
    };
    const allowed = Object.values(origins).flatMap((origin) => ['--allow-origin', origin]);
    const url = await workspace.npx(project, 'throughline', '--port', '0', ...allowed);

    const app = await context.newPage();
    await app.goto(url);
    await app.getByRole('button', { name: 'New session' }).click();
    await app.waitForURL(/\?s=/);
    await prompt(app, 'installed');
    await expect(app.getByRole('log')).toContainText('You said: installed');

    const files = await snippets('README.md');
    files['sync.worker.js'] = files['sync.worker.js'].replace('${location.origin}', url);
    await workspace.write('project', {
      ...files,
      'index.html': page('./main.js'),
      'webpack/index.html': page('./main.js'),
    });
    await run(project, 'npx', '--no', '--', 'vite', 'build');
    await run(
      project,
      'npx',
      '--no',
      '--',
      'webpack',
      './main.js',
      '--mode',
      'production',
      '-o',
      'webpack',
    );
    await workspace.npx(project, 'vite', '--host', '127.0.0.1', '--port', `${devPort}`);

    for (const [bundler, origin] of Object.entries(origins)) {
      // Both tabs send the prompt, under one id.
      for (const tab of await twoTabs(context, origin)) {
        await expect(tab.locator('body'), bundler).toHaveText(/^Hello\s*You said: Hello$/);
      }
    }
  });
}

for (const example of ['plain', 'assistant-ui']) {
  test(`the ${example} example syncs two tabs`, async ({ workspace, context }, testInfo) => {
    const project = await workspace.example(example);
    const origin = await workspace.serve(join(project, 'dist'));
    const url = await workspace.npx(
      project,
      'throughline',
      '--port',
      '0',
      '--allow-origin',
      origin,
    );
    const worker = await readFile(join(project, 'sync.worker.js'), 'utf8');
    await workspace.write(example, { 'sync.worker.js': worker.replace(DOCUMENTED_HOST, url) });
    await run(project, 'npm', 'run', 'build');

    const [first, second] = await twoTabs(context, origin);
    await expect(first.getByRole('status')).toHaveText('online');
    await prompt(first, '<b>héllo</b> 🌍');
    await expect(second.getByRole('log')).toContainText('You said: <b>héllo</b> 🌍');
    await second.screenshot({ path: testInfo.outputPath('example.png') });
  });
}

test('publint and attw pass', async ({ workspace }) => {
  const tarball = await workspace.tarball();
  const npx = (...args) => run(CHECKOUT, 'npx', '--no', '--', ...args);
  expect(await npx('publint', '--strict', tarball)).toContain('All good');
  expect(await npx('attw', tarball, '--profile', 'esm-only')).toContain('throughline/worker');
});

/** Adding a name here promises it for good. */
const EXPORTS = {
  '.': ['ThroughlineError', 'connect', 'connectOnce', 'matcher', 'offlineShell'],
  './react': ['useSession', 'useSessions', 'useStatus', 'useStore'],
  './worker': ['ThroughlineError', 'startWorker', 'toRows', 'toUIMessages'],
  './hosts/chat-route': ['chatRoute'],
  './hosts/embedded': ['embedded'],
  './hosts/kandev': ['kandev'],
  './hosts/deepseek': ['deepseek'],
  './hosts/opencode': ['opencode'],
  './testing': ['conformance', 'memoryHost'],
  './ai-sdk': ['Chat', 'toRows', 'toUIMessages', 'useChat'],
  './chat': ['Chat', 'toRows', 'toUIMessages'],
  './service-worker': ['keepPageOffline', 'startBackgroundSync'],
};
const SERVER_EXPORTS = ['SINGLE_USER', 'ThroughlineError', 'createHost', 'postgres', 'sqlite'];

test("each entry point for browsers exports what is promised, and pulls in nothing of the server's", async () => {
  const entries = [...Object.keys(EXPORTS), './server', './package.json'];
  expect(Object.keys(manifest.exports).toSorted()).toEqual(entries.toSorted());
  for (const [name, promised] of Object.entries(EXPORTS)) {
    const entry = join(CHECKOUT, manifest.exports[name]);
    const lib = { entry, formats: ['es'] };
    const [{ output }] = await build({
      configFile: false,
      logLevel: 'error',
      build: { write: false, lib },
    });
    expect(output[0].exports.toSorted(), name).toEqual(promised);

    const modules = output.flatMap((chunk) => chunk.moduleIds).filter((id) => !id.startsWith('\0'));
    const libraries = `comlink|idb|valibot|workbox-window|eventsource-parser${/react|ai-sdk/.test(name) ? '|react' : ''}`;
    const allowed = new RegExp(`/dist/src/|/node_modules/(${libraries})/`);
    expect(
      modules.filter((id) => !allowed.test(id)),
      name,
    ).toEqual([]);
  }
});
