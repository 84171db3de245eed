import * as v from 'valibot';
import { childOf, ignore } from '../../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo } from '../../../shared/errors.ts';
import type { Json } from '../../../shared/model.ts';
import { endpoint, parse, readJson, request, statusError } from '../../../shared/wire/http.ts';
import type {
  Adapter,
  Credentials,
  HostConnection,
  HostListener,
} from '../../connection/contract.ts';
import { openChannel, type Channel } from './channel.ts';
import { follow } from './follow.ts';
import { IDENTITY, LIST_STREAM } from './protocol.ts';
import * as schemas from './schemas.ts';

export interface EmbeddedOptions {
  /** Where the Host is served, such as `http://localhost:4870/host`. */
  readonly url: string;
  /** Gives the server's `--token`. */
  readonly credentials?: Credentials;
}

/** The adapter for the Host that the `throughline` command embeds. */
export function embedded({ url, credentials }: EmbeddedOptions): Adapter {
  return {
    clientSessionIds: true,
    async connect(listener, signal) {
      const token = await credentials?.();
      const attempt = childOf(signal);
      let open = false;
      const closed = (error: Error): void => {
        if (open) listener.closed(error);
      };
      try {
        const channel = await openChannel(url, closed, attempt.signal).catch(async (error) => {
          if (!signal.aborted) await identify(url, signal);
          throw error;
        });
        followList(channel, listener);
        check(url, await channel.request('hello', { protocol: IDENTITY.protocol, token }));
        open = true;
        return connection(channel);
      } catch (error) {
        attempt.abort();
        throw error;
      }
    },
  };
}

/** A failed handshake says nothing, so HTTP tells a wrong address from a Host that is down. */
async function identify(url: string, signal: AbortSignal): Promise<void> {
  const response = await request(endpoint(url, '/info'), { signal });
  if (response.status >= 500) throw await statusError(response, 'offline');
  check(url, response.ok && (await readJson(response, 'incompatible-host')));
}

function check(url: string, identity: unknown): void {
  if (!v.is(schemas.Identity, identity) || identity.host !== IDENTITY.host) {
    throw new ThroughlineError('incompatible-host', `${url} is not Throughline's embedded Host.`);
  }
  if (identity.protocol !== IDENTITY.protocol) {
    throw new ThroughlineError(
      'incompatible-host',
      `The Host speaks protocol ${identity.protocol}, and this page speaks ${IDENTITY.protocol}.`,
    );
  }
}

function followList(channel: Channel, listener: HostListener): void {
  const lost = (): void => listener.list({ type: 'break' });
  channel.streams.set(LIST_STREAM, {
    seq: 0,
    lost,
    event(raw) {
      const event = v.safeParse(schemas.ListEvent, raw);
      if (event.success) listener.list(event.output);
      else lost();
    },
  });
}

function connection(channel: Channel): HostConnection {
  let follows = 0;

  async function ask<Schema extends v.GenericSchema>(
    schema: Schema,
    method: string,
    params?: unknown,
  ): Promise<v.InferOutput<Schema>> {
    return parse(schema, await channel.request(method, params), `answer to ${method}`);
  }

  /** One unreadable entry does not hide the others. */
  async function askAll<Schema extends v.GenericSchema>(
    schema: Schema,
    method: string,
    params?: unknown,
  ): Promise<v.InferOutput<Schema>[]> {
    const entries = await ask(v.array(v.unknown()), method, params);
    return entries.flatMap((raw) => {
      const entry = v.safeParse(schema, raw);
      return entry.success ? [entry.output] : [];
    });
  }

  return {
    probe: () => channel.probe(),
    list: () => askAll(schemas.Summary, 'list'),
    create: ({ id, title }) => ask(schemas.Summary, 'create', { session: id, title }),
    follow: ({ id }, listener, signal) =>
      follow(channel, { session: id, stream: String(++follows) }, listener, signal),
    page: async ({ id }, { cursor, limit }) =>
      schemas.toPage(await ask(schemas.RawPage, 'page', { session: id, cursor, limit })),
    route: () => ({ name: 'send', deduplicates: true }),
    async send({ id }, prompt) {
      try {
        const { delivery } = await ask(schemas.Receipt, 'send', { session: id, prompt });
        return delivery ?? 'accepted';
      } catch (error) {
        if (!hasCode(error, 'invalid', 'limit')) throw error;
        throw new ThroughlineError('rejected', toInfo(error).message, { cause: error });
      }
    },
    lookup: async ({ id }, prompt) =>
      (await ask(schemas.Receipt, 'lookup', { session: id, prompt: prompt.id })).delivery,
    stop: ({ id }) => channel.request('stop', { session: id }).then(ignore),
    requests: ({ id }) => askAll(schemas.Request, 'requests', { session: id }),
    answer: ({ id }, requestId, answer) =>
      channel.request('answer', { session: id, request: requestId, answer }).then(ignore),
    call: (method, params) => channel.request(method, params) as Promise<Json | undefined>,
  };
}
