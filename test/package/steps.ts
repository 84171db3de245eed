import { test as base } from '@playwright/test';
import { Workspace } from './consumer.ts';

export const test = base.extend({
  async workspace({}, use) {
    const workspace = await Workspace.create();
    await use(workspace);
    await workspace.remove();
  },
});

export async function prompt(tab, text, name = 'Prompt') {
  await tab.getByRole('textbox', { name }).fill(text);
  await tab.keyboard.press('Enter');
}

/** Opens `url`, and then in a second tab the URL that the first has moved to. */
export async function twoTabs(context, url) {
  const [first, second] = [await context.newPage(), await context.newPage()];
  await first.goto(url);
  await first.waitForURL(/#./);
  await second.goto(first.url());
  return [first, second];
}
