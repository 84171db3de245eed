// Shows that the simulation can fail: takes out one safeguard at a time, and counts the seeds until
// that is caught. Words on the command line pick the safeguards whose names have them.

import { launch } from './launch.ts';
import { routeSafeguards } from './route/safeguards.ts';
import { safeguards as hostSafeguards } from './safeguards.ts';

const MAX_SEEDS = 20_000;

const route = process.argv.includes('--route');
const safeguards = route ? routeSafeguards : hostSafeguards;
const words = process.argv.slice(2).filter((word) => word !== '--route');
const chosen = Object.entries(safeguards).filter(
  ([name]) => words.length === 0 || words.some((word) => name.includes(word)),
);
if (chosen.length === 0) {
  console.error(`No such safeguard. There are:\n${Object.keys(safeguards).join('\n')}`);
  process.exit(2);
}

const job = { seeds: MAX_SEEDS, from: 1, seconds: Infinity, failures: 1, trace: false, route };
const quiet = (): void => {};
console.log('| without | seeds | caught by |\n| --- | --: | --- |');
for (const [name, wrappers] of chosen) {
  const { seeds, failed } = await launch(job, quiet, wrappers);
  let verdict = failed[0]?.invariant ?? 'NOT CAUGHT';
  // A seed that fails with the safeguard in place too says nothing about it.
  const control = failed[0] && (await launch({ ...job, from: failed[0].seed, seeds: 1 }, quiet));
  if (control?.failed.length) verdict = 'FAILS WITH THE SAFEGUARD TOO';
  if (!control || control.failed.length > 0) process.exitCode = 1;
  console.log(`| ${name} | ${seeds} | ${verdict} |`);
}
