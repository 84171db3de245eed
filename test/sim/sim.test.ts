import { expect, test } from 'vitest';
import { edited, launch } from './launch.ts';
import { safeguards } from './safeguards.ts';

async function run(job, edits?) {
  const printed = [];
  const whole = { seconds: Infinity, failures: 1, trace: false, ...job };
  return { ...(await launch(whole, (text) => printed.push(text), edits)), printed };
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
  expect(lines.length).toBeLessThan(50);
});

test('an unhandled rejection is a failure', async () => {
  const edit = [
    'worker/engine/engine.ts',
    'export class Engine {',
    'export class Engine { oops = Promise.reject(new Error("Oops"));',
  ];
  const { failed } = await run({ from: 1, seeds: 1 }, [edit]);
  expect(failed).toEqual([{ seed: 1, invariant: 'nothing throws' }]);
});

test.each(Object.entries(safeguards))('%s can still be taken out', async (_name, edits) => {
  await expect(edited(edits)).resolves.toHaveProperty('size', 1);
});
