// What the wire costs, counted in round trips and bytes.
import { randomUUID } from 'node:crypto';
import { connect as dial, createServer } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listen } from '../support/ports.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { puppet, say, serve } from './library.ts';
import { connect, prompt, textOf, until } from './support.ts';

/**
 * A round is over when nothing has moved through this many pauses. Both sides run in this process and
 * get their turn in each, so a stall, however long, uses up only one.
 */
const QUIET_PAUSES = 80;

/** A link that keeps all that the Host says until both sides are waiting. Each release is a round trip. */
async function lockstep(origin) {
  const held = [];
  let [moved, now] = [true, performance.now()];
  // The adapter measures the link, which here takes time only for a round trip.
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const server = createServer({ noDelay: true }, (client) => {
    const host = dial({ port: Number(new URL(origin).port), host: '127.0.0.1', noDelay: true });
    client.on('data', (data) => (host.write(data), (moved = true)));
    host.on('data', (data) => (held.push(() => client.write(data)), (moved = true)));
    for (const [one, other] of [
      [client, host],
      [host, client],
    ]) {
      one.on('error', () => one.destroy()).on('close', () => other.destroy());
    }
  });
  onTestFinished(() => void server.close());
  async function trips(work) {
    let [count, done] = [0, false];
    const working = work.finally(() => (done = true));
    for (;;) {
      for (let quiet = 0; quiet < QUIET_PAUSES; quiet = moved ? 0 : quiet + 1) {
        moved = false;
        await Promise.race([pause(5), working]);
        if (done) break;
      }
      // The next measure starts on a link that has been idle.
      if (done) return ((now += 10_000), count);
      if (held.length === 0) continue;
      count++;
      now += 400;
      for (const release of held.splice(0)) release();
    }
  }
  return { url: `http://127.0.0.1:${await listen(server)}/host`, trips };
}

test('a greeting, a chat, a new chat and a prompt with much in it each cost what a bare request would', async () => {
  const { origin, open, agent } = await serve(undefined, { agent: puppet({ takesFiles: true }) });
  const old = await open();
  for (let i = 0; i < 40; i++) await old.send('echo'.padEnd(1000));
  await until(async () => (await old.texts()).length === 80);
  const { url, trips } = await lockstep(origin);
  const connecting = connect(url, 'ann');
  expect(await trips(connecting), 'the socket and the greeting').toBe(1);
  const { connection } = await connecting;
  expect(await trips(connection.identify())).toBe(1);

  const { signal } = new AbortController();
  const opening = Promise.all([
    connection.follow(old, () => {}, signal),
    connection.changes(old, { limit: 100 }),
    connection.requests(old),
  ]);
  expect(await trips(opening), 'a chat of 80 messages').toBe(1);
  expect((await opening)[1].rows).toHaveLength(80);

  const session = { id: 'new' };
  const firstWord = new Promise((resolve) => {
    void connection.create(session);
    void connection.follow(session, ({ row }) => row?.role === 'agent' && resolve(), signal);
    void connection.send(session, prompt('echo'));
  });
  expect(await trips(firstWord), 'a new chat').toBe(1);

  async function sendImages(count) {
    const [parts, data] = [[], new Blob([new Uint8Array(200_000)])];
    for (let i = 0; i < count; i++) {
      const part = {
        type: 'file',
        id: randomUUID(),
        name: 'a',
        mediaType: 'image/png',
        size: data.size,
      };
      parts.push({
        ...part,
        ref: await connection.upload(session, part, data, { signal, progress() {} }),
      });
    }
    await connection.send(session, { id: randomUUID(), parts });
  }
  expect(await trips(sendImages(1)), 'one image').toBe(2);
  expect(await trips(sendImages(5)), 'five images').toBe(2);
  expect(agent.turns).toHaveLength(1);
});

test('a first word waits neither behind a page nor for a long prompt to come back', async () => {
  const { origin, open } = await serve(undefined, { agent: () => 'Yes' });
  const session = await open();
  for (let i = 0; i < 40; i++) await session.turn('x'.repeat(1000));
  const { url, trips } = await lockstep(origin);
  const connecting = connect(url, 'ann');
  await trips(connecting);
  const { connection } = await connecting;
  const rows = [];
  const hear = ({ row }) => row && rows.push(row);
  async function answered(sent) {
    await connection.send(session, sent);
    const own = () => rows.findIndex(({ promptId }) => promptId === sent.id);
    await until(() => own() >= 0 && rows.slice(own()).some(({ role }) => role === 'agent'));
    expect(rows[own()].parts).toEqual(sent.parts);
  }

  const reconnecting = Promise.all([
    connection.follow(session, hear, new AbortController().signal),
    connection.changes(session, { limit: 100 }),
    answered(prompt('waited')),
  ]);
  expect.soft(await trips(reconnecting), 'behind a page').toBe(1);
  const parts = ['雪'.padEnd(1_000_000, 'x'), 'and more'].map((text) => ({ type: 'text', text }));
  expect(await trips(answered({ id: randomUUID(), parts })), '1 MB of text').toBe(2);
});

async function counted(origin) {
  const proxy = await startProxy(origin);
  onTestFinished(() => proxy.close());
  return { ...(await connect(`${proxy.url}/host`, 'ann')), bytes: proxy.bytes };
}

test("a piece of a reply takes under half the bytes of the AI SDK's stream", async () => {
  const { origin, agent } = await serve();
  const { open, bytes } = await counted(origin);
  const session = await open();
  await session.send('go');
  const turn = await agent.next();
  const row = turn.session.addRow(say(''));
  // The Host adds a token each second, so a slow machine would otherwise send more.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
  onTestFinished(() => clock.mockRestore());
  const [pieces, before] = [200, bytes.toClient];
  for (let i = 0; i < pieces; i++) {
    row.append(0, 'word ');
    await turn.session.rows();
  }
  await until(() => textOf(session.upserts().at(-1)) === 'word '.repeat(pieces));
  expect(session.upserts().length).toBeGreaterThan(pieces / 2);
  const event = 'data: {"type":"text-delta","id":"0","delta":"word "}\n\n';
  expect((bytes.toClient - before) / pieces).toBeLessThan(event.length / 2);
});
