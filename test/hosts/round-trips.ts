// What each Host's adapter waits for, with its calls in the order in which the engine makes them.
import { expect } from 'vitest';
import { ignore } from '../../src/shared/async.ts';
import { PAGE_ROWS } from '../../src/shared/limits.ts';
import { newPrompt, open, seed, turn } from '../../src/testing/conformance/steps.ts';
import { lockstep } from './lockstep.ts';

/** The last three end as the Host takes the prompt. */
const ROUND_TRIPS = {
  // An empty page costs one more, and a starting agent may have written a row by then.
  kandev: { connect: 2, open: 2, send: 3, newChat: expect.toBeOneOf([9, 10]), reconnect: 7 },
  deepseek: { connect: 3, open: 1, send: 2, newChat: 6, reconnect: 6 },
  opencode: { connect: 3, open: 1, send: 2, newChat: 5, reconnect: 6 },
};

export async function countRoundTrips(trial, kind) {
  const { driver, signal } = trial;
  const idle = [await open(trial), await open(trial)];
  for (const each of idle) await turn(each, 'Before the count');
  await seed(idle[0], 10);
  for (const { client } of idle) client.link.abort();
  const [first, second] = idle.map(({ session }) => session);

  const trips = lockstep();
  let host;
  async function connect() {
    host = await driver.adapter().connect({ list: ignore, closed: ignore }, signal);
  }
  async function read(session) {
    await host.follow(session, ignore, signal);
    const requests = host.requests(session);
    await host.page(session, { limit: PAGE_ROWS });
    return { requests };
  }
  function send(text, before) {
    return trips(async () => {
      const session = await before();
      await host.send(session, newPrompt(text), await host.route(session));
    }, text);
  }

  expect({
    connect: await trips(connect),
    open: await trips(async () => (await read(first)).requests),
    send: await send('To an open chat', () => first),
    newChat: await send('To a new chat', async () => {
      const session = await host.create({ ...driver.createOptions });
      return read(session).then(() => session);
    }),
    reconnect: await send('After a reconnect', async () => {
      await connect();
      return read(second).then(() => second);
    }),
  }).toEqual(ROUND_TRIPS[kind]);
}
