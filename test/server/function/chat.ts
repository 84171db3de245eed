import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, vi } from 'vitest';
import { createHost, sqlite } from '../../../server/index.ts';
import { Tabs } from '../../../src/testing/memory/tabs.ts';
import { embedded } from '../../../src/worker/hosts/embedded/index.ts';
import { bundled } from '../../support/bundled.ts';
import { listen } from '../../support/ports.ts';
import { connect, scratch } from '../support.ts';

export const eventually = (check) => vi.waitFor(check, { interval: 5, timeout: 20_000 });
export const never = new Promise(() => {});

/** A Host for this test alone, on which everyone is Ada. */
export async function serve(agent, folder = scratch(), options?) {
  const logged = [];
  const sockets = [];
  const outcomes = new Map();
  const onError = (error) => logged.push(error);
  const host = await createHost({
    agent,
    store: sqlite(folder),
    authenticate: () => 'ada',
    onError,
    onTurnEnd: ({ promptId, outcome }) => void outcomes.set(promptId, outcome),
    ...options,
  });
  const server = createServer().on('connection', (socket) => sockets.push(socket));
  host.attach(server);
  const url = `http://127.0.0.1:${await listen(server)}/host`;
  onTestFinished(async () => {
    await host.close({ drainMs: 0 });
    await once(server.close(), 'close');
  });
  const bytesSent = () => sockets.reduce((sum, socket) => sum + socket.bytesWritten, 0);
  return { url, logged, outcomes, bytesSent };
}

/** A tab with a worker and a cache of its own. */
export function device(url) {
  const sync = new Tabs(embedded({ url })).connect();
  onTestFinished(() => sync.close());
  return sync;
}

/** Resolves a way to start chats, each with its own agent. One device sends, and another reads. */
export async function startChats(folder?, options?) {
  const agents = new Map();
  const host = await serve((context) => agents.get(context.sessionId)(context), folder, options);
  const sender = await connect(host.url);
  const reader = device(host.url);

  return async function newChat(agent, id) {
    const sent = await sender.open(id);
    agents.set(sent.id, agent);
    const session = reader.session(sent.id);
    const close = session.subscribe(() => {});
    await eventually(() => expect(session.getSnapshot().phase).toBe('live'));
    const versions = ({ rows }) => rows.map(({ id, version }) => [id, version]);
    return {
      ...host,
      id: sent.id,
      close,
      session,
      /** The parts of every row but the first prompt's. */
      parts: () =>
        session
          .getSnapshot()
          .rows.slice(1)
          .flatMap((row) => row.parts),
      rows: () => session.getSnapshot().rows,
      requests: () => session.getSnapshot().requests,
      answer: (request, answer) => session.answer(request.id, answer),
      stop: () => sender.connection.stop({ id: sent.id }),
      /** Resolves a prompt's part for it. */
      async upload(file) {
        const { name, type: mediaType, size } = file;
        const part = { type: 'file', id: randomUUID(), name, mediaType, size };
        const transfer = { signal: new AbortController().signal, progress() {} };
        return {
          ...part,
          ref: await sender.connection.upload({ id: sent.id }, part, file, transfer),
        };
      },
      /** Resolves how the turn ended, once the other device has all of it. */
      async run(content) {
        const parts = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
        const id = randomUUID();
        await sender.connection.send({ id: sent.id }, { id, parts });
        await eventually(() => expect(host.outcomes.has(id)).toBe(true));
        await sent.idle();
        const stored = versions(await sent.page());
        await eventually(() => expect(versions(session.getSnapshot())).toEqual(stored));
        return host.outcomes.get(id);
      },
    };
  };
}

export const startChat = async (agent, options?) => (await startChats(undefined, options))(agent);
export const streamOf = (...pieces) => ReadableStream.from(pieces);

/** Runs a script until the test ends. Its first line of output is its port. */
export async function startProcess(script, ...args) {
  const child = spawn(process.execPath, [script, ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [port] = await once(child.stdout, 'data');
  return {
    url: `http://127.0.0.1:${Number(port)}`,
    /** Its second line. */
    printed: once(child.stdout, 'data').then(String),
    kill: () => (child.kill('SIGKILL'), once(child, 'exit')),
  };
}

export async function startDoomedHost(folder) {
  const script = await bundled(fileURLToPath(new URL('doomed-host.ts', import.meta.url)));
  const started = await startProcess(script, folder);
  return { ...started, url: `${started.url}/host` };
}
