// What the browser relies on to catch up a session that no tab has open.
import { expect } from 'vitest';
import { Client } from '../../src/testing/conformance/client.ts';
import { Observer } from '../../src/testing/conformance/observer.ts';
import { finished, open, send, turn } from '../../src/testing/conformance/steps.ts';

const signsOf = (summary) => {
  const { updatedAt, running, needsAnswer = false } = summary ?? {};
  return { updatedAt, running, needsAnswer };
};
const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 100 });

export async function listTellsOfTurns(trial) {
  const { listed } = await Client.connect(trial);
  const worker = await open(trial);
  const { id } = worker.session;
  const told = () => signsOf(listed.get(id));
  async function pulled() {
    const later = await Client.connect(trial);
    later.link.abort();
    return signsOf(later.listed.get(id));
  }
  /** Resolves what events have told, once a new connection's list says the same. */
  async function agreed(signs) {
    await eventually(async () => ({ ...(await pulled()), told: told() })).toSatisfy(
      ({ told, ...list }) =>
        JSON.stringify(told) === JSON.stringify(list) &&
        Object.entries(signs).every(([name, value]) => list[name] === value),
    );
    return told();
  }

  await turn(worker, 'The first turn');
  const first = await agreed({ running: false });
  await turn(worker, 'The second turn');
  const second = await agreed({ running: false });
  // All that a browser has to go by if it was away for the whole turn.
  expect(second.updatedAt).toBeGreaterThan(first.updatedAt);

  const sent = await send(worker, '/permission');
  await agreed({ running: true, needsAnswer: true });
  const request = await trial.until('it asks', () => [...worker.requests.values()][0]);
  const optionId = request.options.find(({ allows }) => allows).id;
  await worker.client.host.answer(worker.session, request.id, { type: 'permission', optionId });
  await finished(worker, sent);
  await agreed({ running: false, needsAnswer: false });
}

/** `agents` counts what the Host has started. After the restart the session has no agent. */
export async function catchingUpChangesNothing(trial, agents) {
  const worker = await open(trial);
  await turn(worker, 'Before the Host restarts');
  worker.client.link.abort();
  await trial.driver.restart();

  const { id } = worker.session;
  const client = await Client.connect(trial);
  const [summary, started] = [client.listed.get(id), await agents()];
  const reader = await Observer.start(client, summary);
  // Long enough for an agent's start to show, had the follow asked for one.
  for (let pauses = 0; pauses < 25; pauses++) await trial.pause();
  reader.unfollow();

  const later = await open(trial, summary);
  expect(later.rows).toEqual(reader.rows);
  expect(later.rows.map((row) => row.id)).toEqual(worker.rows.map((row) => row.id));
  for (const { listed } of [client, later.client]) {
    expect(signsOf(listed.get(id))).toEqual(signsOf(summary));
  }
  expect(await agents()).toBe(started);
}
