// A bare client of the adapter, whose incoming frames a test can hold back or drop.

import { randomUUID } from 'node:crypto';
import { deepseek } from 'throughline/hosts/deepseek';
import { onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';

export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

export const textOf = (row) => row.parts.map((part) => part.text ?? '').join('');

export async function connect(url, options = {}) {
  const life = new AbortController();
  onTestFinished(() => life.abort());
  const held = [];
  const client = {
    listEvents: [],
    /** Decides each frame's lot: `pass`, `hold` or `drop`. */
    gate: (_payload, _channel) => 'pass',
    release() {
      client.gate = () => 'pass';
      for (const deliver of held.splice(0)) deliver();
    },
    held: () => held.length,
  };
  globalThis.WebSocket = class extends WebSocket {
    emit(name, ...args) {
      if (name !== 'message') return super.emit(name, ...args);
      const lot = client.gate(JSON.parse(args[0]).payload, this.url.split('.').at(-1));
      if (lot === 'hold') held.push(() => super.emit(name, ...args));
      return lot === 'pass' && super.emit(name, ...args);
    }
  };
  const listener = { list: (event) => client.listEvents.push(event), closed() {} };
  const connection = await deepseek({ url, ...options }).connect(listener, life.signal);
  await connection.list();

  /** Follows a session, or a new one. */
  async function open(ref) {
    ref ??= await connection.create({ id: randomUUID() });
    const events = [];
    await connection.follow(ref, (event) => events.push(event), life.signal);
    const upserts = () => events.flatMap((event) => event.row ?? []);
    const session = {
      id: ref.id,
      ref,
      events,
      upserts,
      rows: () => [...new Map(upserts().map((row) => [row.id, row])).values()],
      texts: () => session.rows().map(textOf),
      said: (text) =>
        eventually(() => {
          const row = session.rows().find((row) => textOf(row) === text && !row.streaming);
          if (!row) throw new Error(`No row says "${text}": ${session.texts().join(' | ')}`);
          return row;
        }),
      page: (limit = 100) => connection.page(ref, { limit }),
      deliveries: ({ prompt }) =>
        events.filter((event) => event.promptId === prompt.id).map((event) => event.delivery),
      lookup: ({ prompt, route }) => connection.lookup(ref, prompt, route),
      request: () => eventually(() => events.findLast((event) => event.request).request),
      async send(text, options) {
        const prompt = { id: randomUUID(), parts: [{ type: 'text', text }], options };
        const route = await connection.route(ref);
        return { prompt, route, delivery: await connection.send(ref, prompt, route) };
      },
    };
    return session;
  }

  return Object.assign(client, { connection, open });
}
