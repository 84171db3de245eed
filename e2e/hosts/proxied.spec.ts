// The command in front of a Host that is not its own.
import { startCommand } from '../support/command.ts';
import { test as base, expect } from './fixtures.ts';

const TOKEN = 'for the proxy';

const test = base.extend({
  /** A guarded command of this test's own. `serve` starts it again, in front of another Host. */
  async guarded({ hostKind, host }, use) {
    const env = { THROUGHLINE_TOKEN: TOKEN };
    let command = await startCommand([`--${hostKind}`, host.url], { env });
    const { url, port } = command;
    async function serve(upstream) {
      await command.stop();
      command = await startCommand([`--${hostKind}`, upstream], { env, port });
    }
    await use({ url, serve });
    await command.stop();
  },

  serverUrl: ({ guarded }, use) => use(guarded.url),
});

async function signIn(tab) {
  const field = tab.page.getByLabel('Token or password');
  await field.fill(TOKEN);
  await field.press('Enter');
  await tab.online();
}

test('the command’s token guards the Host, and its cookie lasts through a reload', async ({
  open,
}) => {
  const tab = await open();
  await tab.connection('needs-auth');
  await signIn(tab);
  await tab.newSession();
  await tab.page.reload();
  await tab.turn('Signed in by a cookie');
});

test('a prompt written for one Host waits for it while another is served on the port', async ({
  open,
  host,
  hostKind,
  guarded,
  network,
}) => {
  const text = 'For the first Host only';
  const tab = await open();
  await signIn(tab);
  const id = await tab.newSession();
  await tab.turn('Kept through the swap');
  const { start } = await import(`../../test/hosts/${hostKind}/index.ts`);
  const other = await start();
  try {
    network.down();
    await tab.offline();
    await tab.send(text);
    await guarded.serve(other.url);
    network.up();
    await tab.online();
    await expect(tab.listRow(id)).toHaveCount(0);
    await tab.newSession();
    await tab.turn('For the other Host');

    await guarded.serve(host.url);
    await tab.select(id);
    await expect(tab.row(`You said: ${text}`)).toBeVisible();
    expect([await host.runs(text), await other.runs(text)]).toEqual([1, 0]);
  } finally {
    await other.stop();
  }
});
