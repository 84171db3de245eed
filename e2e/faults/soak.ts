// SOAK_SEED picks the faults and the prompts. The browser's timing is real, so a run is never exact.
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, expect, hostHas, runsOf, test } from './support/fixtures.ts';

const SEED = Number(process.env.SOAK_SEED ?? 1);
const SECONDS = Number(process.env.SOAK_SECONDS ?? 300);
const TABS = 5;
const SESSIONS = 3;

/** Gives whole numbers below a bound, from a Lehmer generator. */
function dice(seed) {
  let state = (Math.imul(seed, 0x9e3779b1) >>> 1) % 0x7fffffff || 1;
  return (bound) => (state = (state * 48_271) % 0x7fffffff) % bound;
}

function faultsOf({ host, network, owner, roll }) {
  const outage = (begin) => async () => {
    begin();
    await sleep(500 + roll(2500));
    network.up();
  };
  return {
    cut: () => network.cut(),
    outage: outage(network.down),
    'silent link': outage(network.blackHole),
    'worker kill': () => owner.kill(),
    async 'Host SIGKILL'() {
      await host.kill();
      await sleep(roll(1500));
      await host.restart();
    },
  };
}

/** Runs in a tab: the snapshots so far that had a row twice or out of order, or lost a row. */
function brokenSnapshots() {
  return seen.filter(({ rows, pending }, index) => {
    const shown = [...rows, ...pending].map(({ renderKey }) => renderKey);
    const ascending = rows.every(({ key }, at) => at === 0 || rows[at - 1].key < key);
    const emptied = rows.length === 0 && seen[index - 1]?.rows.length > 0;
    return new Set(shown).size < shown.length || !ascending || emptied;
  }).length;
}

test(`five tabs lose nothing in ${SECONDS} s of faults, with seed ${SEED}`, async ({
  host,
  network,
  visit,
  owner,
}) => {
  test.setTimeout((SECONDS + 600) * 1000);
  expect([SEED, SECONDS].every(Number.isInteger), 'the settings are whole numbers').toBe(true);
  const ids = await host.createSessions(SESSIONS);
  const tabs = [];
  for (let index = 0; index < TABS; index++) {
    tabs.push(await visit({ session: ids[index % SESSIONS], shell: true }));
    await tabs[index].shows({ phase: 'live' });
  }
  // An offline reload needs the shell, and so does a new worker's script.
  await eventually(() => tabs[0].run(() => shell.getSnapshot().state)).toBe('ready');

  const end = Date.now() + SECONDS * 1000;
  const sent = [];
  const counts = {};

  async function type(tab, index) {
    const roll = dice(SEED + 1000 * (index + 1));
    for (let number = 1; Date.now() < end; number++) {
      const name = `tab ${index} prompt ${number}`;
      const text = [name, `/stream ${5 + roll(30)} 10 ${name}`, `/tools 2 ${name}`][roll(3)];
      expect(await tab.send(text)).toMatchObject({ saved: true });
      sent.push({ tab: index, text });
      await sleep(500 + roll(3000));
    }
  }

  async function harm() {
    const roll = dice(SEED);
    const faults = Object.entries(faultsOf({ host, network, owner, roll }));
    while (Date.now() < end) {
      await sleep(1000 + roll(5000));
      const [name, cause] = faults[roll(faults.length)];
      await tabs[0].status({ tab: 'attached' });
      await cause();
      counts[name] = (counts[name] ?? 0) + 1;
    }
  }

  await Promise.all([harm(), ...tabs.map(type)]);
  await expect
    .poll(() => tabs[0].report(), { timeout: 300_000, message: 'the outbox drains' })
    .toMatchObject({ outbox: [] });
  for (const tab of tabs) await tab.equalsHost(host);
  await hostHas(host, { sockets: 1, follows: SESSIONS });

  const transcripts = await Promise.all(ids.map((id) => host.rows(id)));
  const rows = transcripts.flat();
  const asked = rows.map(({ role, parts }) => role === 'user' && parts[0].text);
  const texts = sent.map(({ text }) => text);
  const runs = await runsOf(host, texts);
  const copies = texts.map((text) => asked.filter((each) => each === text).length);
  // A Host that dies while it hands a prompt over says so under that prompt, and never repeats it.
  const cutShort = (text) => rows[asked.indexOf(text) + 1]?.parts[0].type === 'notice';
  const inOrder = (index) => {
    const places = sent.filter(({ tab }) => tab === index).map(({ text }) => asked.indexOf(text));
    return places.every((place, at) => at === 0 || places[at - 1] < place);
  };
  const broken = await Promise.all(tabs.map((tab) => tab.run(brokenSnapshots)));
  const failures = {
    lost: texts.filter((text, at) => copies[at] === 0 || (runs[at] === 0 && !cutShort(text)))
      .length,
    'run twice': texts.filter((_, at) => runs[at] > 1 || copies[at] > 1).length,
    'tabs out of order': tabs.filter((_, index) => !inOrder(index)).length,
    'broken snapshots': broken.reduce((sum, count) => sum + count),
  };

  console.table({
    ...counts,
    prompts: texts.length,
    'run once': runs.filter((count) => count === 1).length,
    'cut short before the agent began': texts.filter((text, at) => runs[at] === 0 && cutShort(text))
      .length,
    rows: rows.length,
    "transcripts equal to the Host's": tabs.length,
    ...failures,
  });
  expect(Object.entries(failures).filter(([, count]) => count > 0)).toEqual([]);
});
