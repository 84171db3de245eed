import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { cpus, totalmem, type } from 'node:os';
import { parseArgs } from 'node:util';
import { back, bytes, files, heap, size } from './measures/counts.ts';
import { list, reply } from './measures/growth.ts';
import { search } from './measures/search.ts';
import { cold, open, write } from './measures/storage.ts';
import { latency, load } from './measures/streaming.ts';
import { publish } from './publish.ts';
import { tables } from './report.ts';
import { frames, nesting } from './text/measures.ts';
import { busyShare, startRig } from './rig/rig.ts';
import manifest from './package.json' with { type: 'json' };

const MEASURES = {
  latency,
  load,
  write,
  open,
  back,
  cold,
  search,
  reply,
  list,
  bytes,
  heap,
  files,
  size,
  frames,
  nesting,
};

const USAGE = `Usage: npm run bench -- [options] [measure...]

Measures: ${Object.keys(MEASURES).join(', ')}. The default is all.

  --check         exit with 1 if a target is missed
  --quick         fewer and shorter rounds, in under ten minutes
  --verbose       print the figures of each round
  --publish       write the figures and the chart into docs/performance.md`;

function readArguments() {
  try {
    const flag = { type: 'boolean' };
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: { check: flag, quick: flag, verbose: flag, help: flag, publish: flag },
    });
    const unknown = positionals.find((name) => !Object.hasOwn(MEASURES, name));
    if (unknown !== undefined) throw new Error(`There is no measure "${unknown}".`);
    if (values.publish && positionals.length > 0) {
      throw new Error('Published figures come from one run, so --publish takes no measure.');
    }
    return { ...values, names: positionals.length > 0 ? positionals : Object.keys(MEASURES) };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    return process.exit(2);
  }
}

function installPeers() {
  const installed = Object.entries(manifest.dependencies).every(([name, version]) => {
    const file = new URL(`node_modules/${name}/package.json`, import.meta.url);
    return existsSync(file) && JSON.parse(readFileSync(file, 'utf8')).version === version;
  });
  if (installed) return;
  console.error('Installing the peers.');
  execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'], {
    cwd: new URL('.', import.meta.url),
    stdio: ['ignore', 2, 2],
  });
}

const options = readArguments();
if (options.help) {
  console.log(USAGE);
  process.exit(0);
}
installPeers();
await import('../scripts/install-chromium.js');

const busy = await busyShare(1000);
const rig = await startRig();
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => void rig.close().finally(() => process.exit(130)));
}
const lines = [];
try {
  for (const name of options.names) {
    console.error(`Measuring ${name}, ${Math.round(performance.now() / 1000)} s in.`);
    lines.push(...(await MEASURES[name](rig, options)));
  }
} finally {
  // A contender that fails its check ends the run, but what was measured until then is shown.
  console.log(`\n${tables(lines)}\n`);
  await rig.close();
}

const targets = lines.flatMap((line) => (line.ofApp ? [] : (line.targets ?? [])));
const met = targets.filter((target) => target.met).length;
const { dexie, rxdb } = manifest.dependencies;
const summary = `${met} of the sync layer's ${targets.length} targets met${options.quick ? ', in a quick run' : ''}, in ${Math.round(performance.now() / 1000)} s.
${rig.browser.version}, Dexie ${dexie}, RxDB ${rxdb}, Node ${process.versions.node}.
${type()}, ${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${Math.round(100 * busy)}% busy before the run.`;
console.log(summary);
if (options.publish) await publish(lines, summary);
if (options.check && met < targets.length) process.exitCode = 1;
