import { ignore } from '../../../shared/async.ts';
import type { Json } from '../../../shared/model.ts';
import type {
  Adapter,
  Credentials,
  HostConnection,
  HostListener,
  SessionRef,
} from '../../connection/contract.ts';
import { Directory } from './directory.ts';
import { Follows } from './follows.ts';
import { readPage } from './history.ts';
import { openLink } from './link.ts';
import { respond, waitingIn } from './permissions.ts';
import { Prompts } from './prompts.ts';
import { readSession } from './sessions.ts';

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
  const directory = new Directory((event) => listener.list(event), usedChats);
  const follows = new Follows({
    message(sessionId, message) {
      prompts.saw(sessionId, message);
      directory.saw(sessionId, message);
    },
    isRunning: (sessionId) => directory.isRunning(sessionId),
    lost: () => listener.list({ type: 'break' }),
    deleted: (id) => listener.list({ type: 'deleted', id }),
  });
  const notification = (action: string, payload: unknown) => {
    if (action === 'session.conversation.changed') follows.hear(payload);
    else directory.hear(action, payload);
  };
  const closed = (error: Error) => listener.closed(error);
  const link = await openLink(url, token, { notification, closed }, signal);
  const prompts = new Prompts(link, directory.changed);
  const read = (session: SessionRef) => readSession(link, directory.locate(session));

  // The socket opens before Kandev has added it to those that it broadcasts to.
  await link.call('health.check');

  return {
    probe: () => link.call('health.check').then(ignore),
    list: () => directory.pull(link),
    create: (request) => directory.create(link, request),
    follow: ({ id }, emit, following) => follows.follow(link, id, emit, following),
    page: ({ id }, request) => readPage(link, id, request),
    route: (session) => prompts.route(directory.locate(session)),
    send: (session, prompt, route) => prompts.send(directory.locate(session), prompt, route),
    lookup: (session, prompt, route) => prompts.lookup(directory.locate(session), prompt, route),
    stop: (session) => prompts.stop(directory.locate(session)),
    async requests(session) {
      const waiting = await waitingIn(link, await read(session));
      for (const permission of waiting) follows.track(session.id, permission);
      return waiting.map(({ request }) => request);
    },
    answer: async (session, id, answer) => respond(link, await read(session), id, answer),
    call: (action, payload) => link.call(action, payload) as Promise<Json | undefined>,
  };
}
