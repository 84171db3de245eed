// The fixture is what the first release's app and command stored in one sitting: two sessions, one
// of them kept, then three prompts and a draft written with the server stopped. Never regenerate it.
import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from '../support/fixtures.ts';
import { test } from '../support/served.ts';

const FIXTURE = join(import.meta.dirname, 'fixtures/first-release');
const stored = JSON.parse(await readFile(join(FIXTURE, 'browser.json'), 'utf8'));
const { kept, other, made } = stored.sessions;
const KEPT_ROWS = 112;

const turns = (...prompts) => prompts.flatMap((text) => [text, `You said: ${text}`]);
const textsOf = (messages) => messages.map(({ text }) => text);

/** Runs in a page: leaves nothing in IndexedDB and localStorage but what is given. */
async function replaceStorage(given) {
  const settled = (target, type) =>
    new Promise((resolve) => target.addEventListener(type, resolve));
  for (const { name } of await indexedDB.databases()) {
    await settled(indexedDB.deleteDatabase(name), 'success');
  }
  for (const { name, version, records } of given.databases) {
    const opening = indexedDB.open(name, version);
    opening.addEventListener('upgradeneeded', () => {
      const store = opening.result.createObjectStore('records');
      for (const [key, value] of records) store.put(value, key);
    });
    await settled(opening, 'success');
    opening.result.close();
  }
  localStorage.clear();
  Object.assign(localStorage, given.localStorage);
}

test('a profile and a data folder of the first release open whole, offline and then online @shared-only', async ({
  command,
  profile,
  network,
}) => {
  await cp(join(FIXTURE, 'host.db'), join(command.folder('old'), 'host.db'));
  await command.serve('old');
  // An offline start needs the shell, which comes with a first visit.
  await (await profile.open()).shellReady();
  await profile.restart();
  const bare = await profile.context.newPage();
  await bare.goto(`${network.url}/host/info`);
  await bare.evaluate(replaceStorage, stored);
  network.down();

  const app = await profile.open(kept);
  const keep = app.page.getByRole('button', { name: 'Keep offline' });
  await app.offline();
  await expect(app.pending).toContainText(['Waiting first', 'Waiting second']);
  await expect(keep).toHaveAttribute('aria-pressed', 'true');
  const before = (await app.items()).filter(({ pending }) => !pending);
  expect(before).toHaveLength(KEPT_ROWS);
  await app.select(made);
  await expect(app.pending).toContainText(['Waiting in a new session']);
  await app.select(other);
  await expect(app.prompt).toHaveValue('A draft');
  expect(textsOf(await app.transcript())).toEqual(turns('Grüße, 你好 👋'));

  network.up();
  await app.phase('live');
  await expect(app.prompt).toHaveValue('A draft');
  await app.select(made);
  await expect(app.row('You said: Waiting in a new session')).toBeVisible();
  expect(textsOf(await app.transcript())).toEqual(turns('Waiting in a new session'));
  await app.select(kept);
  await expect(app.row('You said: Waiting second')).toBeVisible();
  const after = await app.items();
  expect(after.slice(0, KEPT_ROWS)).toEqual(before);
  expect(textsOf(after.slice(KEPT_ROWS))).toEqual(turns('Waiting first', 'Waiting second'));
  await expect(keep).toHaveAttribute('aria-pressed', 'true');
});
