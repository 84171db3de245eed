import './globals.ts';
import { parseArgs } from 'node:util';
import { watchFeeds } from './checks/feeds.ts';
import { runSeed, type Outcome } from './story.ts';

const USAGE = 'Usage: npm run sim -- [--seeds N] [--from K] [--seconds S] [--failures F] [--trace]';
const TRACE_LINES = 40;

function readOptions() {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({
    options: { seeds: text, from: text, seconds: text, failures: text, trace: { type: 'boolean' } },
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
  };
}

/** The last lines before the failure, but for those that concern only other sessions. */
function shorten({ world, failure, trace }: Outcome): string[] {
  const others = Array.from(world.host.sessions.keys()).filter((id) => id !== failure!.session);
  const names = (line: string, id: string): boolean => new RegExp(`\\b${id}\\b`).test(line);
  const { session } = failure!;
  return trace
    .filter((line) => !session || names(line, session) || !others.some((id) => names(line, id)))
    .slice(-TRACE_LINES)
    .map((line) => line.slice(0, 160));
}

/** Runs the seed again, this time with its trace and with stacks. */
async function explain(seed: number, whole: boolean): Promise<void> {
  Error.stackTraceLimit = 8;
  const outcome = await runSeed(seed, true);
  Error.stackTraceLimit = 0;
  const { world, failure, trace } = outcome;
  console.log(`\nSeed ${seed}: ${JSON.stringify(world.traits)}`);
  console.log((whole || !failure ? trace : shorten(outcome)).join('\n'));
  if (!failure) return;
  console.log(`Seed ${seed} breaks "${failure.invariant}": ${failure.detail}`);
  console.log(`Replay it with: npm run sim -- --from ${seed} --seeds 1 --trace`);
}

let options: ReturnType<typeof readOptions>;
try {
  options = readOptions();
} catch (error) {
  console.log(`${error.message}\n${USAGE}`);
  process.exit(2);
}

watchFeeds();
Error.stackTraceLimit = 0;
const startedAt = performance.now();
const seconds = (): number => (performance.now() - startedAt) / 1000;
const failed: number[] = [];
let seeds = 0;
let steps = 0;
while (seeds < options.seeds && seconds() < options.seconds && failed.length < options.failures) {
  const seed = options.from + seeds++;
  const { world, failure } = await runSeed(seed, false);
  steps += world.sim.steps;
  if (failure) failed.push(seed);
  if (failure || options.trace) await explain(seed, options.trace);
  if (seeds % 10_000 === 0) console.log(`${seeds} seeds so far, ${failed.length} failed`);
}

const { user, system } = process.cpuUsage();
console.log(
  `${seeds} seeds from ${options.from}, ${steps} steps, ${seconds().toFixed(0)} s ` +
    `(${((user + system) / 1e6).toFixed(0)} s of CPU): ` +
    (failed.length > 0 ? `failed ${failed.join(' ')}` : 'all passed'),
);
process.exit(failed.length > 0 ? 1 : 0);
