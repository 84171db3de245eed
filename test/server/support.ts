import '../support/node-globals.ts';
import { randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { expect, onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import { embedded } from '../../src/worker/hosts/embedded/index.ts';
import { start } from '../hosts/embedded/index.ts';

export const until = (condition) => vi.waitUntil(condition, { timeout: 50_000, interval: 10 });
export const prompt = (text, id = randomUUID()) => ({ id, parts: [{ type: 'text', text }] });
export const textOf = (row) => row.parts.map((part) => part.text ?? part.title).join('');

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'throughline-server-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A Host for this test alone. */
export async function startHost(options) {
  const host = await start(options);
  onTestFinished(() => host.stop());
  return host;
}

/** Connects the adapter until the test ends. */
export async function connect(
  url,
  token,
  adapter = embedded({ url, credentials: async () => token }),
) {
  const life = new AbortController();
  setMaxListeners(0, life.signal);
  onTestFinished(() => life.abort());
  const list = [];
  const closes = [];
  const listener = { list: (event) => list.push(event), closed: (error) => closes.push(error) };
  const connection = await adapter.connect(listener, life.signal);

  /** Follows a session, which is created if need be. */
  async function open(id = randomUUID()) {
    const ref = { id };
    const events = [];
    await connection.create(ref);
    await connection.follow(ref, (event) => events.push(event), life.signal);
    const summary = async () => (await connection.list()).find((row) => row.id === id);
    const session = {
      id,
      events,
      summary,
      upserts: () => events.flatMap((event) => event.row ?? []),
      send: (text, promptId) => connection.send(ref, prompt(text, promptId)),
      page: (request) => connection.page(ref, { limit: 100, ...request }),
      texts: async () => (await session.page()).rows.map(textOf),
      idle: () => until(async () => !(await summary()).running),
      async turn(text) {
        await session.send(text);
        await session.idle();
      },
    };
    return session;
  }
  return { connection, list, closes, open, close: () => life.abort() };
}

/** A bare socket, and the frames that it has received. */
export async function rawSocket(hostUrl, options) {
  const socket = new WebSocket(`${hostUrl.replace('http', 'ws')}/socket`, options);
  const frames = [];
  const slices = {};
  socket.on('message', (data, binary) => {
    const frame = binary ? { data } : JSON.parse(data);
    // The Host's clock, which no two replies share.
    delete frame.result?.at;
    if (frame.last === undefined) return frames.push(frame);
    slices[frame.slice] = (slices[frame.slice] ?? '') + frame.text;
    if (frame.last) frames.push(JSON.parse(slices[frame.slice]));
  });
  await once(socket, 'open');
  onTestFinished(() => socket.terminate());
  async function ask(method, params) {
    const id = randomUUID();
    socket.send(JSON.stringify({ id, method, params }));
    return until(() => frames.find((frame) => frame.id === id));
  }
  return { socket, frames, ask };
}

/** Unlike fetch, it sends the Host header and the path exactly as given. */
export async function http(url, path, { body, ...options } = {}) {
  const outgoing = request(url, { path, agent: false, ...options });
  const [response] = await once(outgoing.end(body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await readText(response) };
}

export const expectCode = (promise, code) => expect(promise).rejects.toMatchObject({ code });
