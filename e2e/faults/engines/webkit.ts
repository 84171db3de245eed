// Playwright cannot drive a distribution's WebKitGTK, so this speaks WebDriver to it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import which from 'which';
import { freePort } from '../../../test/support/ports.ts';
import { eventually, Tab, test as base } from '../support/fixtures.ts';
import { scenarios } from './scenario.ts';

const NEEDED = ['xvfb-run', 'WebKitWebDriver'];

/** The part of Playwright's `Page` that the scenarios use. */
function pageOf(command, handle) {
  const inWindow = async (...request) => {
    await command('POST', '/window', { handle });
    return command(...request);
  };
  return {
    goto: (url) => inWindow('POST', '/url', { url }),
    reload: () => inWindow('POST', '/refresh', {}),
    close: () => inWindow('DELETE', '/window'),
    evaluate: (fn, arg) =>
      inWindow('POST', '/execute/sync', {
        script: `return (${String(fn)})(${JSON.stringify(arg)})`,
        args: [],
      }),
  };
}

const test = base.extend({
  /** `driver(method, path, body?)` sends one WebDriver command. */
  async driver({}, use) {
    if (NEEDED.some((name) => !which.sync(name, { nothrow: true }))) {
      throw new Error('This needs webkit2gtk-driver, xvfb, xauth and dbus-x11.');
    }
    const port = await freePort();
    const args = ['-a', 'WebKitWebDriver', '--host=127.0.0.1', `--port=${port}`];
    const child = spawn('xvfb-run', args, {
      env: { ...process.env, WEBKIT_DISABLE_COMPOSITING_MODE: '1' },
      stdio: 'ignore',
      // A group of its own, so that the display and the browser end with it.
      detached: true,
    });
    await use(async (method, path, body) => {
      const response = await fetch(`http://127.0.0.1:${port}${path}`, {
        method,
        ...(body && { body: JSON.stringify(body) }),
      });
      const { value } = await response.json();
      if (!response.ok) throw new Error(`${path}: ${value.error}: ${value.message}`);
      return value;
    });
    process.kill(-Number(child.pid));
    await once(child, 'exit');
  },

  async openAt({ driver }, use) {
    await eventually(() => driver('GET', '/status').catch(() => {}), 'it starts').toBeTruthy();
    const { sessionId } = await driver('POST', '/session', { capabilities: {} });
    const command = (method, path, body) => driver(method, `/session/${sessionId}${path}`, body);
    await use(async (url) => {
      const { handle } = await command('POST', '/window/new', { type: 'tab' });
      const page = pageOf(command, handle);
      await page.goto(url);
      return new Tab(page);
    });
    await command('DELETE', '');
  },
});

scenarios(test);
