import axe from 'axe-core';
import { expect } from '../support/fixtures.ts';

/** axe finds nothing, of any severity, inside `selector`: light or dark. */
export async function audit(page, selector = 'html') {
  await page.evaluate(axe.source);
  for (const colorScheme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate((within) => window.axe.run(within), selector);
    expect(violations.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)])).toEqual([]);
  }
}
