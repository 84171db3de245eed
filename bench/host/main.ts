import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { startPostgres } from '../../test/server/postgres.ts';
import { counts, memory } from './counts.ts';
import { growth } from './growth.ts';
import { importing } from './import.ts';
import { list } from './list.ts';
import { load, loadOnSqlite } from './load.ts';
import { search } from './search.ts';

const MEASURES = {
  load,
  sqlite: loadOnSqlite,
  growth,
  list,
  counts,
  memory,
  import: importing,
  search,
};

const USAGE = `Usage: npm run bench:host -- [options] [measure...]

Measures: ${Object.keys(MEASURES).join(', ')}. The default is all. It needs Linux and PostgreSQL.

  --turns N   how many of the 1,000 users stream at once in load and sqlite (default 200)
  --check     exit with 1 if a target is missed
  --quick     fewer and shorter rounds
  --verbose   print the figures of each round`;

const flag = { type: 'boolean' };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { turns: { type: 'string' }, check: flag, quick: flag, verbose: flag, help: flag },
});
const turns = Number(values.turns ?? 200);
const known = positionals.every((name) => Object.hasOwn(MEASURES, name));
if (values.help || !known || !(Number.isInteger(turns) && turns >= 1 && turns <= 1000)) {
  console.error(USAGE);
  process.exit(values.help ? 0 : 2);
}

function row({ label, unit, value, target = '', result = '', met }) {
  const digits = { maximumFractionDigits: value < 100 ? 1 : 0 };
  const figure = unit ? `${value.toLocaleString('en', digits)} ${unit}` : '';
  return `| ${label} | ${figure} | ${result} | ${target} | ${target && (met ? 'yes' : 'NO')} |`;
}

const postgres = await startPostgres({ durable: true });
try {
  console.log('| measure | figure | ratio | target | met |\n| --- | --: | --: | --- | --- |');
  for (const name of positionals.length > 0 ? positionals : Object.keys(MEASURES)) {
    const lines = await MEASURES[name](postgres, { ...values, turns });
    console.log(lines.map(row).join('\n'));
    if (values.check && lines.some(({ met }) => met === false)) process.exitCode = 1;
  }
} finally {
  await postgres.stop();
}
console.log(`\nNode ${process.versions.node}, ${cpus().length} × ${cpus()[0].model}.`);
