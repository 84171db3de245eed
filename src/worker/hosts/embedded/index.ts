import * as v from 'valibot';
import { childOf, ignore } from '../../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo } from '../../../shared/errors.ts';
import type { Json } from '../../../shared/model.ts';
import {
  endpoint,
  parse,
  readJson,
  request,
  statusError,
  quoted,
} from '../../../shared/wire/http.ts';
import type {
  Adapter,
  Credentials,
  HostConnection,
  HostListener,
} from '../../connection/contract.ts';
import { openChannel, type RpcChannel } from './channel.ts';
import { FileTransfers } from './files.ts';
import { follow } from './follow.ts';
import { RememberedList } from './list.ts';
import { LIST_STREAM, PROTOCOL } from './protocol.ts';
import * as schemas from './schemas.ts';

export interface EmbeddedOptions {
  /** Where the Host is served, such as `http://localhost:4870/host`. */
  readonly url: string;
  /** Gives the token: the command's `--token`, or what a Host's `authenticate` reads. */
  readonly credentials?: Credentials;
}

/** The adapter for Throughline's own Host: `createHost`, or the command's. */
export function embedded({ url, credentials }: EmbeddedOptions): Adapter {
  const remembered = new RememberedList();
  return {
    clientSessionIds: true,
    async connect(listener, signal) {
      const token = await credentials?.();
      const attempt = childOf(signal);
      let open = false;
      const closed = (error: Error): void => {
        if (open) listener.closed(error);
      };
      const progress = (): void => listener.progress?.();
      try {
        const channel = await openChannel(url, { closed, progress }, attempt.signal).catch(
          async (error) => {
            if (!signal.aborted) await explainFailure(url, signal);
            throw error;
          },
        );
        const listed = followList(channel, listener);
        const hello = { protocol: PROTOCOL.protocol, token, slices: true };
        const greeting = check(url, await channel.request('hello', hello));
        open = true;
        const { identity } = greeting;
        const files = new FileTransfers({ url, hello, identity, signal: attempt.signal });
        return {
          ...connection(channel, greeting, files),
          async list() {
            const list = await remembered.pull(channel, identity);
            for (const { id } of list) listed.add(id);
            return list;
          },
          identify: () => identify({ url, credentials }, attempt.signal),
        };
      } catch (error) {
        attempt.abort();
        throw error;
      }
    },
  };
}

/** Greets the Host on a new socket, whose handshake has the cookies as they are now. */
async function identify(
  { url, credentials }: EmbeddedOptions,
  signal: AbortSignal,
): Promise<string | undefined> {
  const life = childOf(signal);
  try {
    const [token, channel] = await Promise.all([
      credentials?.(),
      openChannel(url, { closed: ignore }, life.signal),
    ]);
    const hello = { protocol: PROTOCOL.protocol, token, identify: true };
    return check(url, await channel.request('hello', hello)).identity;
  } finally {
    life.abort();
  }
}

/** A failed handshake says nothing, so HTTP tells a wrong address from a Host that is down. */
async function explainFailure(url: string, signal: AbortSignal): Promise<void> {
  const response = await request(endpoint(url, '/info'), { signal });
  if (response.status >= 500) throw await statusError(response, 'offline');
  if (response.status === 403) throw await statusError(response, 'incompatible-host');
  check(url, response.ok && (await readJson(response, 'incompatible-host')));
}

function check(url: string, greeting: unknown): v.InferOutput<typeof schemas.Greeting> {
  if (!v.is(schemas.Greeting, greeting) || greeting.host !== PROTOCOL.host) {
    throw new ThroughlineError(
      'incompatible-host',
      `${quoted(url)} is not Throughline's embedded Host.`,
    );
  }
  if (greeting.protocol !== PROTOCOL.protocol) {
    throw new ThroughlineError(
      'incompatible-host',
      `The Host speaks protocol ${greeting.protocol}, and this page speaks ${PROTOCOL.protocol}.`,
    );
  }
  return greeting;
}

/** Returns the ids that the engine has been given, which all go if the user's data is erased. */
function followList(channel: RpcChannel, listener: HostListener): Set<string> {
  const listed = new Set<string>();
  const lost = (): void => listener.list({ type: 'break' });
  channel.streams.set(LIST_STREAM, {
    seq: 0,
    lost,
    event(raw) {
      const { success, output: event } = v.safeParse(schemas.ListEvent, raw);
      if (!success) return lost();
      if (event.type === 'added') listed.add(event.summary.id);
      if (event.type !== 'erased') return listener.list(event);
      for (const id of listed) listener.list({ type: 'deleted', id });
    },
  });
  return listed;
}

function connection(
  channel: RpcChannel,
  {
    identity,
    takesFiles,
    takesMessages,
    replaces,
    keepsMarks,
  }: v.InferOutput<typeof schemas.Greeting>,
  files: FileTransfers,
): Omit<HostConnection, 'list'> {
  let follows = 0;

  async function ask<Schema extends v.GenericSchema>(
    schema: Schema,
    method: string,
    params?: unknown,
  ): Promise<v.InferOutput<Schema>> {
    return parse(schema, await channel.request(method, params), `answer to ${method}`);
  }

  // A Host that names an identity also has these methods, and takes slices.
  const extended = identity !== undefined;
  const additions: Partial<HostConnection> = {
    takesFiles,
    takesMessages,
    replaces,
    rename: ({ id }, title, operation) =>
      channel.request('rename', { session: id, title, operation }).then(ignore, asRejection),
    delete: ({ id }, known) => channel.request('delete', { session: id, known }).then(ignore),
    withdraw: ({ id }, prompt) => ask(v.boolean(), 'withdraw', { session: id, prompt: prompt.id }),
    upload: ({ id }, file, data, transfer) =>
      files.upload(id, file, data, transfer).catch(asRejection),
    download: ({ id }, file, transfer) => files.download(id, file, transfer),
    async pageAt({ id }, request) {
      const page = await ask(schemas.RawKeyPage, 'pageAt', { session: id, ...request });
      return { ...page, rows: schemas.toRows(page.rows) };
    },
    async changes({ id }, request) {
      const changes = await ask(schemas.RawChanges, 'changes', { session: id, ...request });
      return { ...changes, rows: schemas.toRows(changes.rows, changes.changedFrom) };
    },
  };

  const shared: Partial<HostConnection> = {
    markRead: ({ id }, upTo) => channel.request('markRead', { session: id, upTo }).then(ignore),
    search: (request) => ask(schemas.Hits, 'search', request),
  };

  return {
    identity,
    ...(extended && additions),
    ...(keepsMarks && shared),
    probe: () => channel.probe(),
    create: ({ id, title, options }) =>
      ask(schemas.Summary, 'create', { session: id, title, options }),
    follow: ({ id }, listener, signal) =>
      follow(channel, { session: id, stream: String(++follows) }, listener, signal),
    page: async ({ id }, { cursor, limit }) =>
      schemas.toPage(await ask(schemas.RawPage, 'page', { session: id, cursor, limit })),
    route: () => ({ name: 'send', deduplicates: true }),
    async send({ id }, prompt) {
      const method = extended ? 'requestInSlices' : 'request';
      const receipt = await channel[method]('send', { session: id, prompt }).catch(asRejection);
      return parse(schemas.Receipt, receipt, 'answer to send').delivery ?? 'accepted';
    },
    lookup: async ({ id }, prompt) =>
      (await ask(schemas.Receipt, 'lookup', { session: id, prompt: prompt.id })).delivery,
    stop: ({ id }, seen) => channel.request('stop', { session: id, seen }).then(ignore),
    requests: async ({ id }) =>
      schemas.readableEntries(
        schemas.Request,
        await ask(v.array(v.unknown()), 'requests', { session: id }),
      ),
    answer: ({ id }, requestId, answer) =>
      channel.requestInSlices('answer', { session: id, request: requestId, answer }).then(ignore),
    call: (method, params) => channel.request(method, params) as Promise<Json | undefined>,
  };
}

/** Trying again would change nothing, and the Host did nothing. */
function asRejection(error: unknown): never {
  if (!hasCode(error, 'invalid', 'limit')) throw error;
  throw new ThroughlineError('rejected', toInfo(error).message, { cause: error });
}
