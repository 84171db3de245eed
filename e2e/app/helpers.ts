import { cp, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from '../support/fixtures.ts';

export const say = (text, role = 'agent') => ({ role, parts: [{ type: 'text', text }] });

export const tool = (name = 'read') => ({
  role: 'agent',
  parts: [{ type: 'tool', name, state: 'done', output: 'Nothing new.' }],
});

export const button = (app, name) => app.page.getByRole('button', { name, exact: true });

/** Opens a tab on a new session, once `fill(id)` has given it a history. */
export async function openSession({ host, open }, fill?) {
  const id = await host.createSession({ title: 'Notes' });
  await fill?.(id);
  const app = await open(id);
  await app.phase('live');
  return { id, app };
}

/** Waits for the frames in which the virtual list mounts, measures and places rows. */
export const painted = (app, frames = 3) =>
  app.page.evaluate(async (count) => {
    for (let frame = 0; frame < count; frame++) await new Promise(requestAnimationFrame);
  }, frames);

export const hasRows = (app, count) =>
  expect(app.log).toHaveAttribute('data-row-count', `${count}`);

export const distanceToEnd = (app) =>
  app.log.evaluate((log) => Math.round(log.scrollHeight - log.clientHeight - log.scrollTop));

/** For `test.use`: the Host serves the app that `make(folder)` puts in an empty folder. */
export const withApp = (make) => ({
  async hostOptions({}, provide) {
    const appFolder = await mkdtemp(join(tmpdir(), 'throughline-app-'));
    await make(appFolder);
    await provide({ appFolder });
    await rm(appFolder, { recursive: true });
  },
});

/** For `test.use`: runs `prelude` at the top of the worker, which init scripts do not reach. */
export const withWorkerPrelude = (prelude) =>
  withApp(async (folder) => {
    await cp('dist/app', folder, { recursive: true });
    const names = await readdir(join(folder, 'assets'));
    const worker = join(
      folder,
      'assets',
      names.find((name) => name.startsWith('sync.worker')),
    );
    await writeFile(worker, `(${prelude})();${await readFile(worker, 'utf8')}`);
  });

/** The second half of a double click, which comes when the first has had its effect. */
export async function clickAgain({ page }, target) {
  await target.hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

/** Goes offline for as long as `change` takes. */
export async function whileAway(app, network, change) {
  network.down();
  await app.offline();
  await change();
  network.up();
  await app.online();
}

/** NaN for a row that the virtual list has just taken out, so that a poll goes on. */
export const top = async (locator) => (await locator.boundingBox())?.y ?? NaN;

/** Picks an item of the session's menu. */
export async function act(app, name) {
  await button(app, 'Session actions').click();
  await button(app, name).click();
}
