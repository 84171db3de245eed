import type { Json } from '../../../shared/model.ts';
import type {
  Adapter,
  Credentials,
  HostConnection,
  HostListener,
  SessionRef,
} from '../../connection/contract.ts';
import { download, upload } from './attachments.ts';
import { ToolCalls } from './calls.ts';
import { KandevList } from './directory.ts';
import { remove, rename } from './editing.ts';
import { Follows } from './follows.ts';
import { openApi } from './api.ts';
import { Pages } from './pages.ts';
import { KandevPrompts } from './prompts.ts';
import { RequestRows, waitingAmong } from './requests.ts';
import { search } from './search.ts';
import { ShellOutputs } from './shell-outputs.ts';

export interface KandevOptions {
  /** Kandev's http(s) address, which may have a path prefix. */
  readonly url: string;
  /** Gives a personal access token, if Kandev's authentication is on. */
  readonly credentials?: Credentials;
}

/** The adapter for Kandev 0.95. `sync.call(action, payload)` sends any action of its WebSocket. */
export function kandev({ url, credentials }: KandevOptions): Adapter {
  const usedChats = new Map<string, string>();
  return {
    connect: async (listener, signal) =>
      connect(url, await credentials?.(), usedChats, listener, signal),
  };
}

async function connect(
  url: string,
  token: string | undefined,
  usedChats: Map<string, string>,
  listener: HostListener,
  signal: AbortSignal,
): Promise<HostConnection> {
  const directory = new KandevList((event) => listener.list(event), usedChats);
  const follows = new Follows({
    message(sessionId, message) {
      prompts.saw(sessionId, message);
      directory.saw(sessionId, message);
    },
    isRunning: (sessionId) => directory.isRunning(sessionId),
    lost: () => listener.list({ type: 'break' }),
    deleted: (id) => directory.deleted(id),
  });
  const notification = (action: string, payload: unknown) => {
    if (action === 'session.conversation.changed') follows.hear(payload);
    else directory.hear(action, payload);
  };
  const closed = (error: Error) => listener.closed(error);
  const link = await openApi(url, token, { notification, closed }, signal);
  const calls = new ToolCalls(new ShellOutputs(link));
  const pages = new Pages(link, calls);
  const requests = new RequestRows(link, calls);
  const prompts = new KandevPrompts(link, requests, directory.changed);
  const read = (session: SessionRef) => prompts.read(directory.locate(session));

  return {
    identity: link.identity,
    takesFiles: true,
    identify: () => link.peer.current(),
    async probe() {
      link.peer.assertSame();
      await link.call('health.check');
    },
    list: () => directory.pull(link),
    create: (request) => directory.create(link, request),
    follow: ({ id }, emit, following) => follows.follow(link, calls, id, emit, following),
    page: ({ id }, request) => pages.below(id, request),
    pageAt: ({ id }, request) => pages.at(id, request),
    route: (session) => prompts.route(directory.locate(session)),
    send: (session, prompt, route) => prompts.send(directory.locate(session), prompt, route),
    lookup: (session, prompt, route) => prompts.lookup(directory.locate(session), prompt, route),
    stop: (session, seen) => prompts.stop(directory.locate(session), seen),
    async requests(session) {
      const rows = await requests.rowsOf(await read(session));
      follows.track(session.id, rows);
      return waitingAmong(rows, calls).map(({ request }) => request);
    },
    answer: async (session, id, answer) => requests.answer(await read(session), id, answer),
    withdraw: (session, prompt) => prompts.withdraw(directory.locate(session), prompt),
    rename: async (session, title) => rename(link, await read(session), title),
    async delete(session) {
      await remove(link, await read(session));
      // Kandev tells only its subscribers of a session that goes without its task.
      directory.deleted(session.id);
    },
    upload: async (session, ...file) => upload(link, (await read(session)).task_id, ...file),
    download: (_session, file, transfer) => download(link, file, transfer),
    search: (request, searching) => search(link, pages, directory.newestFirst, request, searching),
    call: (action, payload) => link.call(action, payload) as Promise<Json | undefined>,
  };
}
