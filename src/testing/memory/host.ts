import { childOf, onAbort } from '../../shared/async.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import type {
  Adapter,
  HostConnection,
  HostListener,
  ListEvent,
} from '../../worker/connection/contract.ts';
import type { MemoryAgent, MemoryHost, MemoryHostOptions } from './api.ts';
import { MemorySession } from './session.ts';
import { Tabs } from './tabs.ts';

const echo: MemoryAgent = ({ text }) => ['You said: ', text];
const offline = () => new ThroughlineError('offline', 'The in-memory Host is offline.');

/** A Host in this process, for tests. It deduplicates prompts and takes client-chosen ids. */
export function memoryHost({ agent = echo }: MemoryHostOptions = {}): MemoryHost {
  const sessions = new Map<string, MemorySession>();
  const links = new Map<AbortController, HostListener>();
  let online = true;

  function announce(event: ListEvent): void {
    for (const listener of links.values()) listener.list(event);
  }

  function find(id: string): MemorySession {
    const session = sessions.get(id);
    if (!session) throw new ThroughlineError('gone', `The Host has no session ${id}.`);
    return session;
  }

  const create: MemoryHost['create'] = ({ id = crypto.randomUUID(), title } = {}) => {
    if (sessions.has(id)) return id;
    const session = new MemorySession({ id, title }, agent, (summary) =>
      announce({ type: 'added', summary }),
    );
    sessions.set(id, session);
    announce({ type: 'added', summary: session.summary });
    return id;
  };

  function connection(link: AbortSignal): HostConnection {
    const call = async <T>(action: () => T): Promise<T> => {
      if (link.aborted) throw offline();
      return action();
    };
    return {
      takesMessages: true,
      probe: () => call(() => undefined),
      list: () => call(() => [...sessions.values()].map(({ summary }) => summary)),
      create: (request) => call(() => find(create(request)).summary),
      follow: ({ id }, listener, signal) =>
        call(() => {
          const { followers } = find(id);
          const follow = childOf(link);
          const follower: typeof listener = (event) => listener(event);
          followers.add(follower);
          onAbort(follow.signal, () => followers.delete(follower));
          onAbort(signal, () => follow.abort());
        }),
      page: ({ id }, request) => call(() => find(id).transcript.page(request)),
      route: () => ({ name: 'prompt', deduplicates: true }),
      send: ({ id }, prompt) => call(() => find(id).send(prompt)),
      lookup: ({ id }, prompt) => call(() => find(id).deliveries.get(prompt.id)),
      stop: ({ id }) => call(() => find(id).stop()),
      requests: ({ id }) => call(() => find(id).requests),
      answer: ({ id }, requestId, answer) => call(() => find(id).answer(requestId, answer)),
    };
  }

  const adapter: Adapter = {
    clientSessionIds: true,
    async connect(listener, signal) {
      if (!online || signal.aborted) throw offline();
      const link = childOf(signal);
      links.set(link, listener);
      onAbort(link.signal, () => links.delete(link));
      return connection(link.signal);
    },
  };
  const tabs = new Tabs(adapter);

  return {
    adapter,
    connect: () => tabs.connect(),
    create,
    delete(id) {
      find(id).delete();
      sessions.delete(id);
      announce({ type: 'deleted', id });
    },
    rows: (id) => find(id).transcript.rows,
    append: (id, content) => find(id).transcript.append(content),
    edit: (id, rowId, content) => find(id).transcript.edit(rowId, content),
    remove: (id, rowId) => find(id).transcript.remove(rowId),
    ask: (id, request) => find(id).ask(request),
    tell: (id, value) => find(id).tell(value),
    setOnline(next) {
      online = next;
      if (online) return tabs.wake();
      for (const [link, listener] of links) {
        link.abort();
        listener.closed(offline());
      }
    },
  };
}
