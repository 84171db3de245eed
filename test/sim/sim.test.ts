import { expect, test } from 'vitest';
import { launch } from './launch.ts';
import { safeguards } from './safeguards.ts';

async function run(job, wrappers?) {
  const printed = [];
  const whole = { seconds: Infinity, failures: 1, trace: false, ...job };
  return { ...(await launch(whole, (text) => printed.push(text), wrappers)), printed };
}

test('a seed replays exactly, whatever ran before it', async () => {
  const long = await run({ from: 1, seeds: 15, trace: true });
  const short = await run({ from: 8, seeds: 8, trace: true });
  expect(short.printed.join('\n').split('\n').length).toBeGreaterThan(500);
  expect(short.printed).toEqual(long.printed.slice(-short.printed.length));
});

test('a failure names its seed and its invariant, after a short trace', async () => {
  const { failed, printed } = await run(
    { from: 1, seeds: 500 },
    safeguards['joining only ranges that meet'],
  );
  const lines = printed.join('\n').split('\n');
  expect(lines).toContainEqual(
    expect.stringContaining(`Seed ${failed[0].seed} breaks "a window is unbroken"`),
  );
  // What follows that line is the failure's own text, whose length depends on the seed.
  expect(lines.findIndex((line) => line.includes(' breaks "'))).toBeLessThan(50);
});

test('an unhandled rejection is a failure', async () => {
  const careless = {
    configure:
      (configure) =>
      (...given) => {
        void Promise.reject(new Error('Oops'));
        return configure(...given);
      },
  };
  const { failed } = await run({ from: 1, seeds: 1 }, careless);
  expect(failed).toEqual([{ seed: 1, invariant: 'nothing throws' }]);
});

test('every safeguard still names what it wraps', async () => {
  const identity = (original) => original;
  const targets = Object.values(safeguards).flatMap((wrappers) => Object.keys(wrappers));
  const unchanged = Object.fromEntries(targets.map((target) => [target, identity]));
  expect(await run({ from: 1, seeds: 1 }, unchanged)).toMatchObject({ seeds: 1, failed: [] });
});

test.each(['noSuchFunction', 'Manager.noSuchMethod'])('wrapping %s is an error', async (target) => {
  await expect(run({ from: 1, seeds: 1 }, { [target]: () => {} })).rejects.toThrow(/noSuch/);
});
