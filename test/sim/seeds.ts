// The thread that runs seeds. `launch.ts` bundles and starts it.

import './globals.ts';
import { parentPort, workerData } from 'node:worker_threads';
import { watchFeeds } from './checks/feeds.ts';
import { runDevicesSeed } from './devices/story.ts';
import type { Job, Summary } from './launch.ts';
import { runRouteSeed } from './route/story.ts';
import { runSeed as runHostSeed, type Outcome } from './story.ts';

const TRACE_LINES = 40;

const { job, running } = workerData as { job: Job; running: Float64Array };
const runSeed = job.route ? runRouteSeed : runAnySeed;
const print = (text: string): void => parentPort!.postMessage(text);

/** Every tenth seed is a story of two devices. */
function runAnySeed(seed: number, traced: boolean) {
  if (seed % 10 !== 0) watchFeeds();
  return (seed % 10 === 0 ? runDevicesSeed : runHostSeed)(seed, traced);
}

/** The last lines before the failure, but for those that concern only other sessions. */
function shorten({ world, failure, trace }: Outcome): string[] {
  const others = Array.from(world.host.sessions.keys()).filter((id) => id !== failure!.session);
  const names = (line: string, id: string): boolean => new RegExp(`\\b${id}\\b`).test(line);
  const { session } = failure!;
  return trace
    .filter((line) => !session || names(line, session) || !others.some((id) => names(line, id)))
    .slice(-TRACE_LINES)
    .map((line) => line.replaceAll('\n', ' ').slice(0, 160));
}

/** Runs the seed again, this time with its trace and with stacks. */
async function explain(seed: number, whole: boolean): Promise<void> {
  Error.stackTraceLimit = 8;
  const outcome = await runSeed(seed, true);
  Error.stackTraceLimit = 0;
  const { world, failure, trace } = outcome;
  print(`\nSeed ${seed}: ${JSON.stringify(world.traits)}`);
  print((whole || !failure ? trace : shorten(outcome)).join('\n'));
  if (!failure) return;
  print(`Seed ${seed} breaks "${failure.invariant}": ${failure.detail}`);
  print(
    `Replay it with: npm run sim --${job.route ? ' --route' : ''} --from ${seed} --seeds 1 --trace`,
  );
}

Error.stackTraceLimit = 0;
const endsAt = performance.now() + job.seconds * 1000;
const summary: Summary = { seeds: 0, steps: 0, failed: [] };
const { failed } = summary;
while (summary.seeds < job.seeds && performance.now() < endsAt && failed.length < job.failures) {
  const seed = (running[0] = job.from + summary.seeds++);
  const { world, failure } = await runSeed(seed, false);
  summary.steps += world.sim.steps;
  if (failure) failed.push({ seed, invariant: failure.invariant });
  if (failure || job.trace) await explain(seed, job.trace);
  if (summary.seeds % 10_000 === 0) print(`${summary.seeds} seeds so far, ${failed.length} failed`);
}
parentPort!.postMessage(summary);
