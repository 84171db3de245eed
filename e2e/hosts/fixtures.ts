// The `test` of the real Hosts' suite: browser → proxy → the built command → Host.
// A Host takes long to boot, so its project's tests share one, each in sessions of its own.
import { startCommand } from '../support/command.ts';
import { browserTest } from '../support/fixtures.ts';

export { expect } from '@playwright/test';

export const test = browserTest.extend({
  hostKind: ['embedded', { option: true, scope: 'worker' }],

  host: [
    async ({ hostKind }, use) => {
      const { start } = await import(`../../test/hosts/${hostKind}/index.ts`);
      const host = await start();
      await use(host);
      await host.stop();
    },
    // The first run installs the Host.
    { scope: 'worker', timeout: 600_000 },
  ],

  command: [
    async ({ hostKind, host }, use) => {
      if (['embedded', 'cluster'].includes(hostKind)) return use(host);
      const command = await startCommand([`--${hostKind}`, host.url, '--no-token']);
      await use(command);
      await command.stop();
    },
    { scope: 'worker' },
  ],

  serverUrl: ({ command }, use) => use(new URL(command.url).origin),
});
