import { expect, onTestFinished, vi } from 'vitest';
import { toUIMessages } from '../../src/shared/ui-messages/index.ts';
import { Tabs } from '../../src/testing/memory/tabs.ts';
import { chatRoute } from '../../src/worker/hosts/chat-route/index.ts';
import { optionsFor } from './options.ts';
import { startRouteServer } from './server.ts';

export const eventually = (check) => vi.waitFor(check, { interval: 5, timeout: 10_000 });

export const said = (role, id, text) => ({ id, role, parts: [{ type: 'text', text }] });

/** A saved history of turns that each have these words for their prompt and its id. */
export const history = (...words) =>
  words.flatMap((word) => [
    said('user', word, word),
    said('assistant', `re-${word}`, `Re: ${word}`),
  ]);

export const textsOf = (messages) =>
  messages.map(({ parts }) => parts.map((part) => part.text ?? '').join(''));

export async function serve(options) {
  const server = await startRouteServer(options);
  onTestFinished(() => server.close());
  return server;
}

/** One browser: a cookie, a disk, and a worker that ends with the last tab. */
export function browser(server, extra = {}) {
  const jar = { user: 'ada' };
  let adapter;
  let connection;
  const make = () => chatRoute({ ...optionsFor(server, jar), ...extra });
  const tabs = new Tabs({
    ...make(),
    connect: async (...given) => (connection = await (adapter ??= make()).connect(...given)),
  });
  const open = new Set();
  const closeAll = () => open.forEach((sync) => open.delete(sync) && sync.close());
  onTestFinished(closeAll);

  function tab() {
    const sync = tabs.connect();
    open.add(sync);
    sync.sessions.subscribe(() => {});
    sync.status.subscribe(() => {});
    return {
      sync,
      listed: () => sync.sessions.getSnapshot().rows,
      status: () => sync.status.getSnapshot(),
      open: (id) => openChat(sync, id),
    };
  }

  return {
    jar,
    tab,
    wake: () => tabs.wake(),
    focus: () => connection.looking(true),
    poll: () => connection.probe(),
    /** Without the focus, the poll could share a question that has just left with the old cookie. */
    async signIn(user) {
      jar.user = user;
      connection.looking(true);
      await connection.probe().catch(() => {});
    },
    /** Ends every tab, and so the worker with all that it had in memory, once its rows are on disk. */
    async restart(id = 'c') {
      // This call resolves when the session's rows have been written.
      await tab().sync.session(id).stopKeepingOffline();
      closeAll();
      adapter = undefined;
      return tab();
    },
  };
}

async function openChat(sync, id) {
  const session = sync.session(id);
  const snapshots = [];
  const told = [];
  session.subscribe(() => snapshots.push(session.getSnapshot()));
  session.onTransient((value) => told.push(value));
  const now = () => session.getSnapshot();
  await eventually(() => expect(now().phase === 'live' || now().error).toBeTruthy());
  const messages = () => toUIMessages(now().rows);
  const isRunning = () => sync.sessions.getSnapshot().rows.find((row) => row.id === id)?.running;
  return {
    session,
    snapshots,
    told,
    now,
    messages,
    send: (text, options) => session.send(text, { id: text, ...options }),
    notices: () => textsOf(now().rows.filter(({ parts }) => parts[0]?.type === 'notice')),
    shows: (...texts) => eventually(() => expect(textsOf(messages())).toEqual(texts)),
    idle: () => eventually(() => expect(isRunning()).toBe(false)),
    /** Resolves once nothing is pending, running or unsaved. */
    settled: () =>
      eventually(() => {
        expect(now().pending).toEqual([]);
        expect(isRunning()).toBe(false);
        expect(now().rows.filter(({ data }) => data?.route?.unsaved)).toEqual([]);
      }),
  };
}
