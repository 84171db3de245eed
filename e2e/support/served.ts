// The `test` for the real command, which a test may stop and start again on the one port.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../test/support/ports.ts';
import { startCommand } from './command.ts';
import { browserTest } from './fixtures.ts';

export const test = browserTest.extend({
  /** `serve(name)` runs the command on the data folder `folder(name)`, in place of the last. */
  async command({}, use) {
    const scratch = await mkdtemp(join(tmpdir(), 'throughline-served-'));
    const port = await freePort();
    let running;
    const command = {
      url: `http://127.0.0.1:${port}`,
      folder: (name) => join(scratch, name),
      stop: () => running?.stop(),
      async serve(name) {
        await command.stop();
        running = await startCommand(['--data', command.folder(name)], { port });
      },
    };
    await use(command);
    await command.stop();
    await rm(scratch, { recursive: true });
  },

  serverUrl: ({ command }, use) => use(command.url),
});
