// A task done in the app with each real coding agent: browser → the built command → the agent.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { AFTER, BEFORE } from '../../test/hosts/agents/model.ts';
import { AGENTS, setUp } from '../../test/hosts/agents/setup.ts';
import { App } from '../support/app.ts';
import { startCommand } from '../support/command.ts';
import { browserTest } from '../support/fixtures.ts';

const UNATTENDED = { 'claude-code': /Accept edits/, codex: /Full access/, gemini: /YOLO/ };

const test = browserTest.extend({
  name: ['', { option: true }],

  agent: [
    async ({ name }, use) => {
      const agent = await setUp(name);
      await use(agent);
      await agent.close();
    },
    // The first run installs the agent.
    { timeout: 600_000 },
  ],

  async command({ name, agent }, use) {
    const { argv, cwd, env } = agent.command;
    // The command hands its own environment on, which may hold a real key.
    const words = [...Object.entries(env).map((pair) => pair.join('=')), ...argv];
    const script = join(env.HOME, name);
    await writeFile(script, `#!/bin/sh\nexec env -i '${words.join("' '")}'\n`, { mode: 0o755 });
    const command = await startCommand([
      '--agent',
      script,
      '--cwd',
      cwd,
      '--data',
      join(env.HOME, 'data'),
    ]);
    await use(command);
    await command.stop();
  },

  serverUrl: ({ command }, use) => use(command.url),
});

for (const name of Object.keys(AGENTS)) {
  test.describe(name, () => {
    test.use({ name });

    test('mends a file once its diff is approved, and shows when it will not ask', async ({
      page,
      command,
      agent,
    }) => {
      await page.goto(command.signInUrl);
      const app = new App(page);
      await app.newSession();
      const mode = page.getByRole('button', { name: /^Mode:/ });
      await expect(mode).toBeVisible();

      await app.send('Please mend the login');
      const summary = app.log.getByRole('table');
      let sawDiff = false;
      // Agents differ in which of the steps they ask about.
      for (;;) {
        await expect(app.request.or(summary)).toBeVisible({ timeout: 30_000 });
        if (await summary.isVisible()) break;
        const card = await app.request.elementHandle();
        if (/^Permission needed(Edit|Writing)/.test(await card.textContent())) {
          await expect(app.request).toContainText('check(user);');
          expect(await readFile(agent.file, 'utf8')).toBe(BEFORE);
          sawDiff = true;
        }
        await app.request.locator('button.primary').click();
        await card.waitForElementState('hidden');
      }
      await app.idle();
      expect([sawDiff, await readFile(agent.file, 'utf8')]).toEqual([true, AFTER]);

      const warning = page.getByText('Acts without asking');
      await expect(warning).toHaveCount(0);
      await mode.click();
      await page.getByRole('dialog').getByRole('button', { name: UNATTENDED[name] }).click();
      await expect(page.getByRole('dialog')).toHaveCount(0);
      await expect(warning).toBeVisible();
    });
  });
}
