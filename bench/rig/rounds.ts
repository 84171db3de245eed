export function quantile(values, share) {
  return Float64Array.from(values).sort()[Math.ceil(share * values.length) - 1];
}

export const median = (values) => quantile(values, 0.5);

/**
 * Runs `trial` for each name in each round, starting one name later each time. A trial resolves an
 * object of figures, and the result has each figure's median, as `result[figure][name]`.
 */
export async function interleave(names, { rounds, verbose, beforeRound }, trial) {
  const samples = {};
  for (let round = 0; round < rounds; round++) {
    await beforeRound?.();
    for (const offset of names.keys()) {
      const name = names[(round + offset) % names.length];
      const figures = await trial(name, round).catch((cause) => {
        throw new Error(`${name} failed: ${cause.message}`, { cause });
      });
      for (const [figure, value] of Object.entries(figures)) {
        ((samples[figure] ??= {})[name] ??= []).push(value);
      }
      if (verbose) console.error(name, JSON.stringify(figures));
    }
  }
  return mapValues(samples, (byName) => mapValues(byName, median));
}

/** Runs `task` again and again until `work` has settled, and resolves what `work` does. */
export async function repeatUntil(work, task) {
  const state = { done: false };
  const finished = work.finally(() => (state.done = true));
  for (let count = 0; !state.done; count++) await task(count);
  return finished;
}

function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}
