import { parseArgs } from 'node:util';
import { launch, type Job } from './launch.ts';

const USAGE =
  'Usage: npm run sim -- [--route] [--seeds N] [--from K] [--seconds S] [--failures F] [--trace]';

function readJob(): Job {
  const [text, flag] = [{ type: 'string' }, { type: 'boolean' }] as const;
  const { values } = parseArgs({
    options: { seeds: text, from: text, seconds: text, failures: text, trace: flag, route: flag },
  });
  const count = (name: string, least: number, fallback: number): number => {
    if (values[name] === undefined) return fallback;
    if (/^\d+$/.test(values[name]) && Number(values[name]) >= least) return Number(values[name]);
    throw new Error(`--${name} takes a whole number from ${least} up, not "${values[name]}".`);
  };
  return {
    seeds: count('seeds', 1, values.seconds ? Infinity : 1000),
    from: count('from', 0, 1),
    seconds: count('seconds', 1, Infinity),
    failures: count('failures', 1, 1),
    trace: values.trace ?? false,
    route: values.route,
  };
}

let job: Job;
try {
  job = readJob();
} catch (error) {
  console.error(`${error.message}\n${USAGE}`);
  process.exit(2);
}

const { seeds, steps, failed } = await launch(job, console.log);
const { user, system } = process.cpuUsage();
const verdict = failed.length > 0 ? `failed ${failed.map(({ seed }) => seed).join(' ')}` : 'passed';
console.log(
  `${seeds} seeds from ${job.from}, ${steps} steps, ${Math.round((user + system) / 1e6)} s of CPU: ${verdict}`,
);
process.exitCode = failed.length > 0 ? 1 : 0;
