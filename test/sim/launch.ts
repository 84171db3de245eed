// Seeds run in a thread, so that one which never yields can be named. They run from a bundle, which
// is faster than a loader, and lets a mutant differ from the source without touching it.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { build } from 'esbuild';
import { wrapping, type Wrappers } from './wrapping.ts';

/** In CPU time, so that a busy machine is not taken for a loop. A seed needs a hundredth of it. */
const STUCK_SECONDS = 20;

export interface Job {
  readonly seeds: number;
  readonly from: number;
  readonly seconds: number;
  /** Stop after this many. */
  readonly failures: number;
  readonly trace: boolean;
  /** The story of an app's own chat route, with its real adapter, in place of the model Host's. */
  readonly route?: boolean;
}

export interface Summary {
  seeds: number;
  steps: number;
  readonly failed: { seed: number; invariant: string }[];
}

/** Has each patch remember the view that it leads to, for `checks/feeds.ts`. */
const WATCHING: Wrappers = {
  diff: (diff) => {
    globalThis.viewsByPatch = new WeakMap();
    return (before, after) => {
      const patch = diff(before, after);
      if (patch && (after?.phase || after?.connection)) globalThis.viewsByPatch.set(patch, after);
      return patch;
    };
  },
};

export async function launch(
  job: Job,
  print: (text: string) => void,
  wrappers: Wrappers = {},
): Promise<Summary> {
  const folder = await mkdtemp(join(tmpdir(), 'throughline-sim-'));
  const outfile = join(folder, 'seeds.mjs');
  try {
    await build({
      entryPoints: [join(import.meta.dirname, 'seeds.ts')],
      outfile,
      bundle: true,
      format: 'esm',
      platform: 'node',
      // The package says that it has no side effects, and `globals.ts` is nothing else.
      ignoreAnnotations: true,
      plugins: [
        await (job.route ? wrapping([wrappers], 'chat-route') : wrapping([wrappers, WATCHING])),
      ],
    });
    return await supervise(outfile, job, print);
  } finally {
    await rm(folder, { recursive: true });
  }
}

function supervise(script: string, job: Job, print: (text: string) => void): Promise<Summary> {
  const running = new Float64Array(new SharedArrayBuffer(8));
  const thread = new Worker(script, {
    workerData: { job, running },
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: 192 },
  });
  let watch: NodeJS.Timeout;
  return new Promise<Summary>((resolve, reject) => {
    let last = { seed: NaN, usage: process.cpuUsage() };
    watch = setInterval(() => {
      const [seed] = running;
      if (seed !== last.seed) last = { seed, usage: process.cpuUsage() };
      if (process.cpuUsage(last.usage).user < STUCK_SECONDS * 1e6) return;
      print(`Seed ${seed} breaks "progress": one of its steps never ends.`);
      resolve({ seeds: seed - job.from + 1, steps: 0, failed: [{ seed, invariant: 'progress' }] });
    }, 1000);
    thread.on('message', (value) => (typeof value === 'string' ? print(value) : resolve(value)));
    thread.on('error', reject);
    thread.on('exit', () => reject(new Error(`The thread ended during seed ${running[0]}.`)));
  }).finally(() => {
    clearInterval(watch);
    void thread.terminate();
  });
}
