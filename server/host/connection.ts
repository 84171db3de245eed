import { createHash, timingSafeEqual } from 'node:crypto';
import * as v from 'valibot';
import type { WebSocket } from 'ws';
import { ThroughlineError, toInfo } from '../../src/shared/errors.ts';
import { LIMITS } from '../../src/shared/limits.ts';
import { IDENTITY, LIST_STREAM, type WireEvent } from '../../src/worker/hosts/embedded/protocol.ts';
import { Id, method, type Method } from './methods.ts';
import { Pipe } from './pipe.ts';
import type { State } from './state.ts';

const HELLO_MS = 30_000;

const RequestFrame = v.object({ id: Id, method: Id, params: v.optional(v.unknown()) });

interface Stream {
  seq: number;
  readonly end: () => void;
}

/** Speaks the protocol to one client. */
export function serveConnection(
  socket: WebSocket,
  { feed, rows, sessions }: State,
  shared: Record<string, Method>,
  token: string | undefined,
): void {
  const pipe = new Pipe(socket, receive);
  const streams = new Map<string, Stream>();
  const impatience = setTimeout(() => socket.terminate(), HELLO_MS);
  let greeted = false;

  function emit(name: string, event: unknown): void {
    const stream = streams.get(name);
    if (stream) pipe.send({ stream: name, seq: ++stream.seq, event });
  }

  function hello({ protocol, token: given = '' }: { protocol: number; token?: string }): unknown {
    if (protocol !== IDENTITY.protocol) {
      const message = `This Host speaks protocol ${IDENTITY.protocol}, not ${protocol}.`;
      throw new ThroughlineError('incompatible-host', message);
    }
    if (token !== undefined && !timingSafeEqual(digest(given), digest(token))) {
      const message = given ? 'The token is wrong.' : 'This Host needs a token.';
      throw new ThroughlineError('needs-auth', message);
    }
    if (!greeted) {
      greeted = true;
      clearTimeout(impatience);
      streams.set(LIST_STREAM, { seq: 0, end: feed.onList((event) => emit(LIST_STREAM, event)) });
    }
    return IDENTITY;
  }

  function follow({ session, stream }: { session: string; stream: string }): void {
    sessions.get(session);
    if (streams.has(stream)) throw new ThroughlineError('invalid', 'That stream name is in use.');
    if (streams.size > LIMITS.sessions) throw new ThroughlineError('limit', 'Too many follows.');
    // One who joins in mid-stream gets the row whole, once, and appends after that.
    const known = new Set<string>();
    function forward(event: WireEvent): void {
      const whole = event.type === 'append' && !known.has(event.id) && rows.get(event.id);
      if (whole) return forward({ type: 'upsert', row: whole });
      if (event.type === 'upsert') known[event.row.streaming ? 'add' : 'delete'](event.row.id);
      emit(stream, event);
    }
    streams.set(stream, { seq: 0, end: feed.onSession(session, forward) });
  }

  function unfollow({ stream }: { stream: string }): void {
    streams.get(stream)?.end();
    streams.delete(stream);
  }

  const methods = new Map<string, Method>(
    Object.entries({
      ...shared,
      hello: method({ protocol: v.number(), token: v.optional(v.string()) }, hello),
      follow: method({ session: Id, stream: Id }, follow),
      unfollow: method({ stream: Id }, unfollow),
      probe: () => ({
        streams: Object.fromEntries([...streams].map(([name, { seq }]) => [name, seq])),
      }),
    }),
  );

  function receive(data: string): void {
    let id: string | null = null;
    try {
      const request = readRequest(data);
      id = request.id;
      if (!greeted && request.method !== 'hello') {
        throw new ThroughlineError('needs-auth', 'The first request must be hello.');
      }
      const run = methods.get(request.method);
      if (!run) throw new ThroughlineError('unsupported', `There is no method ${request.method}.`);
      pipe.send({ id, result: run(request.params) });
    } catch (error) {
      pipe.send({ id, error: toInfo(error, 'host-error') });
      // One guess at the token for each connection.
      if (!greeted) pipe.close(1008);
    }
  }

  socket.on('close', () => {
    clearTimeout(impatience);
    for (const stream of streams.values()) stream.end();
  });
}

function readRequest(data: string): v.InferOutput<typeof RequestFrame> {
  try {
    return v.parse(RequestFrame, JSON.parse(data));
  } catch {
    throw new ThroughlineError('invalid', 'A request is a JSON object with an id and a method.');
  }
}

/** Digests have one length, which a comparison in constant time needs. */
function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
