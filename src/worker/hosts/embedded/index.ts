import * as v from 'valibot';
import { childOf, ignore } from '../../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo } from '../../../shared/errors.ts';
import type { Json, Prompt } from '../../../shared/model.ts';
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
import { pullChanges } from './changes.ts';
import { openChannel, type RpcChannel, type Stream } from './channel.ts';
import { FileTransfers } from './files.ts';
import { follow } from './follow.ts';
import { RememberedList } from './list.ts';
import { isLong, PROTOCOL } from './protocol.ts';
import * as schemas from './schemas.ts';

type Greeting = v.InferOutput<typeof schemas.Greeting>;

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
        const listed = new Set<string>();
        const list = listStream(listener, listed);
        const hello = { protocol: PROTOCOL.protocol, token };
        const channel = await openChannel(
          url,
          hello,
          { closed, progress, list },
          attempt.signal,
        ).catch(async (error) => {
          if (!signal.aborted) await explainFailure(url, signal);
          throw error;
        });
        const greeting = await greetingOn(url, channel);
        open = true;
        return {
          ...connection(channel, greeting),
          async list(stored) {
            const all = await remembered.pull(channel, greeting.identity, stored);
            for (const { id } of all) listed.add(id);
            return all;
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
    const hello = { protocol: PROTOCOL.protocol, token: await credentials?.(), identify: true };
    const channel = await openChannel(url, hello, { closed: ignore }, life.signal);
    return (await greetingOn(url, channel)).identity;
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

async function greetingOn(url: string, channel: RpcChannel): Promise<Greeting> {
  const greeting = await channel.greeting;
  check(url, greeting);
  return parse(schemas.Greeting, greeting, 'greeting');
}

function check(url: string, greeting: unknown): void {
  if (!v.is(schemas.Info, greeting) || greeting.host !== PROTOCOL.host) {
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
}

/** `listed` has the ids that the engine has been given, which all go if the user's data is erased. */
function listStream(listener: HostListener, listed: Set<string>): Stream {
  const lost = (): void => listener.list({ type: 'break' });
  return {
    seq: 0,
    lost,
    event(raw) {
      const { success, output: event } = v.safeParse(schemas.ListEvent, raw);
      if (!success) return lost();
      if (event.type === 'added') listed.add(event.summary.id);
      if (event.type !== 'erased') return listener.list(event);
      for (const id of listed) listener.list({ type: 'deleted', id });
    },
  };
}

function connection(channel: RpcChannel, greeting: Greeting): Omit<HostConnection, 'list'> {
  const files = new FileTransfers(channel);
  let follows = 0;
  /** The Host does not send a long prompt's text back. */
  let lastLong: { session: string; prompt: Prompt } | undefined;

  async function ask<Schema extends v.GenericSchema>(
    schema: Schema,
    method: string,
    params?: unknown,
  ): Promise<v.InferOutput<Schema>> {
    return parse(schema, await channel.request(method, params), `answer to ${method}`);
  }

  return {
    ...greeting,
    keepsOrder: true,
    rename: ({ id }, title, operation) =>
      channel.request('rename', { session: id, title, operation }).then(ignore, asRejection),
    delete: ({ id }, known) => channel.request('delete', { session: id, known }).then(ignore),
    withdraw: ({ id }, prompt) => ask(v.boolean(), 'withdraw', { session: id, prompt: prompt.id }),
    upload: ({ id }, file, data, transfer) =>
      files.upload(id, file.id, data, transfer).catch(asRejection),
    download: ({ id }, file, transfer) => files.download(id, file, transfer),
    async pageAt({ id }, request) {
      const page = await ask(schemas.RawKeyPage, 'pageAt', { session: id, ...request });
      return { ...page, rows: schemas.toRows(page.rows) };
    },
    changes: ({ id }, request, stored) => pullChanges(channel, id, request, stored),
    markRead: ({ id }, upTo) => channel.request('markRead', { session: id, upTo }).then(ignore),
    search: (request) => ask(schemas.Hits, 'search', request),
    probe: () => channel.probe(),
    create: ({ id, title, options }) =>
      ask(schemas.Summary, 'create', { session: id, title, options }),
    follow: ({ id }, listener, signal) =>
      follow(channel, { session: id, stream: String(++follows) }, listener, signal, (promptId) =>
        lastLong?.session === id && lastLong.prompt.id === promptId
          ? lastLong.prompt.parts
          : undefined,
      ),
    page: async ({ id }, { cursor, limit }) =>
      schemas.toPage(await ask(schemas.RawPage, 'page', { session: id, cursor, limit })),
    route: () => ({ name: 'send', deduplicates: true }),
    async send({ id }, prompt, _route, blobs) {
      if (isLong(prompt.parts)) lastLong = { session: id, prompt };
      const send = (): Promise<unknown> => channel.requestInSlices('send', { session: id, prompt });
      const receipt = await files.before(send, id, prompt, blobs).catch(asRejection);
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
