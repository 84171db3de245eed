import type { IncomingMessage } from 'node:http';
import * as v from 'valibot';
import type { WebSocket } from 'ws';
import { Queue } from '../../../src/shared/async.ts';
import { hasCode, ThroughlineError, toInfo, type ErrorInfo } from '../../../src/shared/errors.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import type { JsonObject } from '../../../src/shared/model.ts';
import { BLOCK_BYTES, LIST_STREAM, PROTOCOL } from '../../../src/worker/hosts/embedded/protocol.ts';
import type { Actions } from '../actions.ts';
import type { NodeContext } from '../context.ts';
import type { Broadcaster } from '../broadcaster.ts';
import { userTag } from '../hints.ts';
import { Count, Id, Prompt, readParams } from '../params.ts';
import { readFile } from '../records/files.ts';
import { helloIn, userOf } from './admission.ts';
import { Echo } from './echo.ts';
import { Inbox, SMALL_BYTES, type Request } from './inbox.ts';
import { IN_SESSION_ORDER, type Method } from './methods.ts';
import { Pipe } from './pipe.ts';
import { ListStream, sessionTrack, SessionStream, type EventStream } from './streams.ts';

export const IDENTITY_CHARS = 22;
const FILE_TRACK = 'files';
const HELLO_MS = 30_000;
const CALLS_AT_ONCE = 100;
const POLICY_VIOLATION = 1008;

export interface Services {
  readonly context: NodeContext;
  readonly broadcaster: Broadcaster;
  readonly actions: Actions;
  readonly methods: ReadonlyMap<string, Method>;
}

/** Speaks the protocol to one client. Its requests are carried out one at a time, in order. */
export class ClientConnection {
  /** Stands for its user, once they are known. */
  userTag: string | undefined;
  readonly #socket: WebSocket;
  readonly #handshake: IncomingMessage;
  readonly #services: Services;
  readonly #pipe: Pipe;
  readonly #inbox: Inbox;
  readonly #streams = new Map<string, EventStream>();
  /** The methods that depend on the connection. */
  readonly #own = new Map<string, (user: string, request: Request) => unknown>([
    ['follow', (user, { params }) => this.#follow(user, params)],
    ['unfollow', (_, { params }) => this.#unfollow(readParams({ stream: Id }, params).stream)],
    ['send', (user, { params }) => this.#send(user, params)],
    ['slice', (_, request) => this.#slice(request)],
    ['put', (user, request) => this.#put(user, request)],
    ['get', (user, { params }) => this.#get(user, params)],
    ['probe', (_, { at }) => ({ streams: {}, at })],
  ]);
  #timer: NodeJS.Timeout;
  #user: string | undefined;
  #calls = 0;
  readonly #echo = new Echo();
  readonly #searches = new Queue();
  readonly #closed = new AbortController();

  constructor(socket: WebSocket, handshake: IncomingMessage, services: Services) {
    this.#socket = socket;
    this.#handshake = handshake;
    this.#services = services;
    this.#pipe = new Pipe(socket, handshake.socket);
    this.#timer = setTimeout(() => socket.terminate(), HELLO_MS);
    this.#inbox = new Inbox(socket, handshake.socket, this.#pipe, {
      early: (request) => this.#probe(request),
      serve: (read) => this.#serve(read),
    });
    socket.on('close', () => {
      clearTimeout(this.#timer);
      this.#closed.abort();
      for (const stream of this.#streams.values()) stream.end();
    });
    const hello = helloIn(handshake);
    if (hello) this.#inbox.receive(hello);
  }

  /** Passes all that waits to be sent, since none of that matters any more. */
  erased(): void {
    const seq = (this.#streams.get(LIST_STREAM)?.seq ?? 0) + 1;
    this.#socket.send(JSON.stringify({ stream: LIST_STREAM, seq, event: { type: 'erased' } }));
    this.#socket.close(POLICY_VIOLATION);
  }

  /** A probe asks whether this link is alive, not whether the requests before it are done. */
  #probe({ id, method, at }: Request): boolean {
    if (method !== 'probe' || this.#user === undefined) return false;
    const sent = [...this.#streams].map(([name, { seq }]) => [name, seq]);
    this.#pipe.send('', { id, result: { streams: Object.fromEntries(sent), at } });
    return true;
  }

  async #serve(read: () => Request): Promise<void> {
    const user = this.#user;
    const { pace } = this.#services.context.users;
    let request: Request | undefined;
    try {
      if (user !== undefined) await pace.wait(user);
      request = read();
      if (request.method === 'hello') {
        const result = await this.#hello(request.params);
        if (this.#user !== undefined) return this.#reply(request, result);
        this.#socket.send(JSON.stringify({ id: request.id, result }));
        return this.#socket.close();
      }
      if (user === undefined) {
        throw new ThroughlineError('needs-auth', 'The first request must be hello.');
      }
      if (request.sliced) request = this.#inbox.withSlices(request);
      pace.stored(user, request.bytes);
      const release = this.#hold(request.bytes);
      const slow = this.#slowMethod(request);
      if (slow) return this.#serveAside(user, request, slow, release);
      await this.#dispatch(user, request).finally(release);
    } catch (error) {
      const frame = { id: request?.id ?? null, error: this.#describe(error, request?.method) };
      if (this.#user !== undefined) return this.#pipe.send('', frame);
      // One guess at the token for each connection.
      this.#socket.send(JSON.stringify(frame));
      this.#socket.close(POLICY_VIOLATION);
    }
  }

  /** Counts a parsed request against its user's share, and returns the way to stop. */
  #hold(bytes: number): () => void {
    const { share } = this.#pipe;
    if (bytes > SMALL_BYTES && !share?.fits(bytes))
      throw new ThroughlineError('busy', this.#tooMuch);
    share?.add(bytes);
    return () => share?.add(-bytes);
  }

  get #tooMuch(): string {
    const { connectionBytes } = this.#services.context.limits;
    return `A user's connections may hold ${connectionBytes} bytes (limits.connectionBytes).`;
  }

  async #dispatch(user: string, request: Request): Promise<void> {
    const { method, params } = request;
    const [shared, own] = [this.#services.methods.get(method), this.#own.get(method)];
    if (shared) return this.#reply(request, await shared(user, params));
    if (!own) throw new ThroughlineError('unsupported', `There is no method ${method}.`);
    this.#reply(request, await own(user, request));
  }

  /** A search, or a call of the agent. */
  #slowMethod({ method, params }: Request): Method | undefined {
    if (method === 'search') return (user) => this.#search(user, params);
    const known = this.#services.methods.has(method) || this.#own.has(method);
    if (known || !v.is(v.looseObject({ sessionId: Id }), params)) return undefined;
    return (user) =>
      this.#services.actions.call(user, params.sessionId, method, params as JsonObject);
  }

  #reply({ id, method, params }: Request, result: unknown): void {
    const bytes = method === 'get' || undefined;
    // Anything large takes a track that the rest need not wait in.
    const other = method === 'list' ? 'whole list' : bytes ? FILE_TRACK : '';
    const inOrder = IN_SESSION_ORDER.has(method);
    const track = inOrder ? sessionTrack((params as { session: string }).session) : other;
    this.#pipe.send(track, { id, result, bytes });
  }

  async #hello(params: unknown): Promise<unknown> {
    const { context, broadcaster } = this.#services;
    const { protocol, token, identify } = readParams(
      { protocol: v.number(), token: v.optional(v.string()), identify: v.optional(v.boolean()) },
      params,
    );
    if (protocol !== PROTOCOL.protocol) {
      const cure = protocol < PROTOCOL.protocol ? 'This page needs updating: reload it. ' : '';
      const message = `${cure}This Host speaks protocol ${PROTOCOL.protocol}, not ${protocol}.`;
      throw new ThroughlineError('incompatible-host', message);
    }
    const user = this.#user ?? (await userOf(context, this.#handshake, token));
    const tag = userTag(user, IDENTITY_CHARS);
    // One that only asks whom it reaches is not let in, so it is answered also at the limit.
    if (this.#user === undefined && this.#pipe.open && !identify) {
      const most = context.limits.connections;
      if (broadcaster.listFollowers(user) >= most) {
        throw new ThroughlineError(
          'limit',
          `A user can have at most ${most} connections (limits.connections).`,
        );
      }
      this.#user = user;
      this.userTag = tag;
      this.#pipe.made = (length) => context.users.pace.read(user, length);
      this.#pipe.share = context.users.connections.share(user, () => {
        this.#socket.close(POLICY_VIOLATION, this.#tooMuch);
        this.#socket.terminate();
      });
      const stream = new ListStream(this.#pipe);
      stream.unsubscribe = broadcaster.followList(user, (event) => stream.hear(event));
      this.#streams.set(LIST_STREAM, stream);
      this.#checkAgainLater(token);
    }
    const { takesFiles, takesMessages, replaces } = context.runner;
    const identity = `${context.db.id}/${tag}`;
    return { ...PROTOCOL, identity, takesFiles, takesMessages, replaces };
  }

  /** The socket ends unless `authenticate` names the same user again, and in time. */
  #checkAgainLater(token: string | undefined): void {
    const { context } = this.#services;
    const end = (): void => this.#socket.close(POLICY_VIOLATION);
    const check = async (): Promise<void> => {
      this.#timer = setTimeout(end, HELLO_MS);
      const user = await userOf(context, this.#handshake, token).catch((error) => {
        if (!hasCode(error, 'needs-auth')) context.onError(error, '`authenticate` failed');
      });
      if (user !== this.#user) end();
      else if (this.#pipe.open) this.#checkAgainLater(token);
    };
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void check(), context.reauthenticateMs);
  }

  async #follow(user: string, params: unknown): Promise<void> {
    const { actions, broadcaster } = this.#services;
    const { session, stream: name } = readParams({ session: Id, stream: Id }, params);
    const num = await actions.read(user, session, async (_, stored) => stored.num);
    if (this.#streams.has(name))
      throw new ThroughlineError('invalid', 'That stream name is in use.');
    if (this.#streams.size > LIMITS.sessions)
      throw new ThroughlineError('limit', 'Too many follows.');
    const stream = new SessionStream(this.#pipe, name, session, this.#echo);
    stream.unsubscribe = await broadcaster
      .follow(num, (event) => stream.hear(event))
      .catch((error) => {
        stream.end();
        throw error;
      });
    if (this.#pipe.open) this.#streams.set(name, stream);
    else stream.end();
  }

  #unfollow(name: string): void {
    // The list's stream is how a user's connections are counted.
    if (name === LIST_STREAM) return;
    this.#streams.get(name)?.end();
    this.#streams.delete(name);
  }

  async #send(user: string, params: unknown): Promise<unknown> {
    const { session, prompt, from } = readParams(
      { session: Id, prompt: Prompt, from: v.optional(Id) },
      params,
    );
    this.#echo.sent(session, prompt);
    return { delivery: await this.#services.actions.send(user, session, prompt, from) };
  }

  async #put(user: string, { params, at }: Request): Promise<unknown> {
    const data = this.#inbox.takeBlock();
    this.#services.context.users.pace.stored(user, data.length);
    const { session, ...block } = readParams(
      { session: Id, file: Id, size: Count, start: Count },
      params,
    );
    return { received: await this.#services.actions.upload(user, session, { ...block, data }), at };
  }

  async #get(user: string, params: unknown): Promise<unknown> {
    const offset = v.pipe(Count, v.maxValue(LIMITS.fileBytes));
    const { session, file, start, length } = readParams(
      { session: Id, file: Id, start: offset, length: Count },
      params,
    );
    const { size, data } = await this.#services.actions.read(user, session, (tx, { num }) =>
      readFile(tx, num, file, start, Math.min(length, BLOCK_BYTES)),
    );
    this.#pipe.send(FILE_TRACK, data);
    return { size };
  }

  #slice({ params, at }: Request): unknown {
    const { size, start } = readParams({ size: Count, start: Count }, params);
    return { received: this.#inbox.addSlice(size, start), at };
  }

  async #search(user: string, params: unknown): Promise<unknown> {
    const query = v.pipe(v.string(), v.maxLength(LIMITS.queryChars));
    const limit = v.pipe(Count, v.minValue(1), v.maxValue(LIMITS.hits));
    const request = readParams({ query, limit, sessionId: v.optional(Id) }, params);
    const { actions } = this.#services;
    return this.#searches.run(() => actions.search(user, request, this.#closed.signal));
  }

  /** It may take long, so the requests after this one do not wait for it. */
  #serveAside(user: string, request: Request, run: Method, release: () => void): void {
    const { id, method, params } = request;
    if (this.#calls >= CALLS_AT_ONCE) {
      release();
      throw new ThroughlineError('limit', 'Too many calls wait.');
    }
    this.#calls++;
    run(user, params)
      .finally(() => this.#calls--)
      .finally(release)
      .then((result) => this.#pipe.send('calls', { id, result }))
      .catch((error) => this.#pipe.send('', { id, error: this.#describe(error, method) }));
  }

  /** Any other error may hold the server's secrets, so the client learns only that there was one. */
  #describe(error: unknown, method = 'a request'): ErrorInfo {
    if (error instanceof ThroughlineError) return toInfo(error);
    if (this.#pipe.open) this.#services.context.onError(error, `${method} failed`);
    return { code: 'host-error', message: 'The Host failed. The server has logged why.' };
  }
}
