import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { fill } from '../publish.ts';
import { PIECE_EVERY_MS } from './chats.ts';
import { idle, list, REPLIES, reply } from './costs.ts';
import { ROUND_TRIP_MS } from './link.ts';
import { ROUNDS, startRig } from './rig.ts';
import { waits } from './waits.ts';

/** Each resolves lines: `{ label, cells, target, missed }`, with a cell for each contender. */
const MEASURES = { waits, reply, list, idle };
const NAMES = { sdk: "the SDK's hook", embedded: 'Host', chatRoute: '`chatRoute`' };

const USAGE = `Usage: npm run bench:route -- [options] [measure...]

Measures: ${Object.keys(MEASURES).join(', ')}. The default is all, in about eight minutes.

  --check     exit with 1 if a target is missed
  --publish   write the table into docs/performance.md; it takes every measure`;

const flag = { type: 'boolean' };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { check: flag, publish: flag, help: flag },
});
const isAllowed = (name) => !values.publish && Object.hasOwn(MEASURES, name);
if (values.help || !positionals.every(isAllowed)) {
  console.error(USAGE);
  process.exit(values.help ? 0 : 2);
}

const printed = [];

function say(text) {
  printed.push(text);
  console.log(text);
}

function print({ label, cells, target, missed }) {
  const met = missed.length > 0 ? `NO: ${missed.map((name) => NAMES[name]).join(', ')}` : 'yes';
  const figures = Object.keys(NAMES).map((name) => cells[name] ?? '');
  say(`| ${[label, ...figures, target, target && met].join(' | ')} |`);
  if (values.check && missed.length > 0) process.exitCode = 1;
}

const chosen = positionals.length > 0 ? positionals : Object.keys(MEASURES);
const rig = await startRig();

async function inTurn() {
  for (const name of chosen.filter((each) => each !== 'idle')) {
    (await MEASURES[name](rig)).forEach(print);
  }
}

try {
  say(`| measure | ${Object.values(NAMES).join(' | ')} | target | met |`);
  say('| --- | --: | --: | --: | --- | --- |');
  // Idling is two minutes of waiting, so it runs beside the rest.
  const [idled] = await Promise.all([chosen.includes('idle') ? idle(rig) : [], inTurn()]);
  idled.forEach(print);
  say(`\nWaits are medians of ${ROUNDS}, in round trips of ${ROUND_TRIP_MS} ms.`);
  say(`A reply's costs are medians of ${REPLIES}, with pieces ${PIECE_EVERY_MS} ms apart.`);
  say(`${rig.version}, ${cpus().length} × ${cpus()[0].model}.`);
  if (values.publish) await fill('route figures', printed.join('\n'));
} finally {
  await rig.close();
}
