import { expect, test } from 'vitest';
import { launch } from '../launch.ts';
import { routeSafeguards } from './safeguards.ts';

async function run(seeds, wrappers?) {
  const printed = [];
  const job = { route: true, from: 1, seeds, seconds: Infinity, failures: 1, trace: false };
  const { failed } = await launch(job, (text) => printed.push(text), wrappers);
  return { failed, printed };
}

test('the chat-route adapter keeps its promises on a route that saves late and overwrites', async () => {
  expect(await run(60)).toEqual({ failed: [], printed: [] });
});

test('posting before the history has been read again is caught', async () => {
  const { failed } = await run(200, routeSafeguards['waiting for that read before posting']);
  expect(failed).toMatchObject([{ invariant: 'what had to be read is not lost' }]);
});

test('every safeguard still names what it wraps', async () => {
  const targets = Object.values(routeSafeguards).flatMap((wrappers) => Object.keys(wrappers));
  const unchanged = Object.fromEntries(targets.map((target) => [target, (original) => original]));
  expect((await run(1, unchanged)).failed).toEqual([]);
});
