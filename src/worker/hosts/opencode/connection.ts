import * as v from 'valibot';
import { childOf, onAbort } from '../../../shared/async.ts';
import { ThroughlineError } from '../../../shared/errors.ts';
import { LIMITS } from '../../../shared/limits.ts';
import type {
  Answer,
  CreateOptions,
  FilePart,
  Json,
  PendingRequest,
  Prompt,
} from '../../../shared/model.ts';
import { parse } from '../../../shared/wire/http.ts';
import type {
  Delivery,
  HostConnection,
  ListEvent,
  Page,
  PageRequest,
  Route,
  SessionEvent,
  SessionRef,
  SessionSummary,
  Transfer,
} from '../../connection/contract.ts';
import type { Activity } from './activity.ts';
import { type Api, sessionPath } from './api.ts';
import type { Drafts } from './drafts.ts';
import { type SessionChange, readChange } from './events.ts';
import { readFile } from './files.ts';
import { OpenCodeFollow } from './follow.ts';
import { HEALTH_PATH } from './handshake.ts';
import { timeOf } from './ids.ts';
import { turnBeganAfter } from './pages.ts';
import { replyTo } from './requests.ts';
import { routeAt, Sender } from './sending.ts';
import type { HostEvents, HostEvent } from './stream.ts';
import { describe, OpenCodeSession } from './summaries.ts';

export interface ConnectionParts {
  readonly api: Api;
  readonly stream: HostEvents;
  readonly identity: string;
  readonly directory: string;
  readonly activity: Activity;
  readonly drafts: Drafts;
  readonly signal: AbortSignal;
  readonly onList: (event: ListEvent) => void;
}

export class OpenCodeConnection implements HostConnection {
  readonly identity: string;
  readonly takesFiles = true;
  readonly replaces = true;
  readonly #link: ConnectionParts;
  readonly #sender: Sender;
  readonly #connectedAt: number;
  readonly #follows = new Map<string, OpenCodeFollow>();
  readonly #archived = new Set<string>();

  constructor(link: ConnectionParts) {
    this.identity = link.identity;
    this.#link = link;
    this.#sender = new Sender(link.api, link.signal);
    this.#connectedAt = timeOf(link.stream.stamp, Date.now());
  }

  /** Hands out events until the stream ends, and then throws. */
  async listen(): Promise<never> {
    const { stream, signal } = this.#link;
    for (;;) {
      const event = await stream.next();
      signal.throwIfAborted();
      this.#receive(event);
    }
  }

  identify(): Promise<string> {
    return this.#link.api.peer.current();
  }

  async probe(): Promise<void> {
    const { api, stream, signal } = this.#link;
    await Promise.all([api.json(HEALTH_PATH), stream.alive(signal)]);
  }

  async list(): Promise<SessionSummary[]> {
    // This list has no cursor. One over the limit lets the engine tell that there are too many.
    const raw = await this.#link.api.json(`/session?limit=${LIMITS.sessions + 1}`);
    await this.#link.api.peer.confirm();
    return parse(v.array(v.unknown()), raw, 'session list').flatMap((entry) => {
      const { success, output: session } = v.safeParse(OpenCodeSession, entry);
      if (!success) return [];
      if (session.time.archived) this.#archived.add(session.id);
      return session.time.archived ? [] : this.#summary(session);
    });
  }

  async create({ title, options }: CreateOptions): Promise<SessionSummary> {
    await this.#link.api.peer.confirm();
    const raw = await this.#link.api.json('/session', {
      json: { ...options, title },
      errors: { 400: 'rejected' },
    });
    return this.#summary(parse(OpenCodeSession, raw, 'new session'));
  }

  async follow(
    { id }: SessionRef,
    listener: (event: SessionEvent) => void,
    signal: AbortSignal,
  ): Promise<void> {
    // OpenCode fails with a 500 on any other form of id.
    if (!id.startsWith('ses')) throw new ThroughlineError('gone', `Session not found: ${id}`);
    const { api, drafts, directory, activity } = this.#link;
    const life = childOf(this.#link.signal);
    onAbort(
      life.signal,
      onAbort(signal, () => life.abort(signal.reason)),
    );
    const [connectedAt, wasRunning] = [this.#connectedAt, activity.ranAtStart(id)];
    const source = {
      api,
      drafts,
      directory,
      connectedAt,
      wasRunning,
      retry: () => activity.retryOf(id),
    };
    const follow = new OpenCodeFollow(id, source, listener, life);
    this.#follows.set(id, follow);
    onAbort(life.signal, () => this.#follows.get(id) === follow && this.#follows.delete(id));
    await follow.open().catch((error) => {
      life.abort();
      throw error;
    });
  }

  async page({ id }: SessionRef, request: PageRequest): Promise<Page> {
    const follow = this.#follows.get(id);
    if (!follow) throw new ThroughlineError('aborted', 'The session is no longer followed.');
    return follow.page(request);
  }

  route(): Route {
    return routeAt(this.#link.stream.stamp);
  }

  async send(
    { id }: SessionRef,
    prompt: Prompt,
    route: Route,
    files?: ReadonlyMap<string, Blob>,
  ): Promise<Delivery> {
    if (prompt.replaces && this.#link.activity.of(id).running) {
      throw new ThroughlineError('busy', 'OpenCode replaces a prompt only between turns.');
    }
    return this.#sender.send(id, prompt, route, files);
  }

  lookup({ id }: SessionRef, prompt: Prompt, route: Route): Promise<Delivery | undefined> {
    return this.#sender.lookup(id, prompt, route);
  }

  async stop({ id }: SessionRef, seen?: string): Promise<void> {
    const { api } = this.#link;
    await api.peer.confirm();
    // OpenCode's abort names no turn, so one that begins between these two calls is hit.
    if (seen !== undefined && (await turnBeganAfter(api, id, seen))) return;
    await api.json(`${sessionPath(id)}/abort`, { method: 'POST' });
  }

  async requests({ id }: SessionRef): Promise<PendingRequest[]> {
    return this.#link.activity.requests(id);
  }

  async answer({ id }: SessionRef, requestId: string, answer: Answer): Promise<void> {
    const { api, activity } = this.#link;
    const request = activity.requests(id).find((pending) => pending.id === requestId);
    if (!request) throw new ThroughlineError('not-pending', 'The request no longer waits.');
    const { path, json } = replyTo(request, answer);
    await api.json(path, { json, errors: { 400: 'rejected', 404: 'not-pending' } });
  }

  async rename({ id }: SessionRef, title: string): Promise<void> {
    const { api } = this.#link;
    await api.peer.confirm();
    const errors = { 400: 'rejected', 404: 'gone' };
    await api.json(sessionPath(id), { method: 'PATCH', json: { title }, errors });
  }

  async delete(session: SessionRef): Promise<void> {
    // The agent must not go on working in a session that nobody can see.
    await this.stop(session);
    const errors = { 404: 'gone' };
    await this.#link.api.json(sessionPath(session.id), { method: 'DELETE', errors });
  }

  download({ id }: SessionRef, file: FilePart, { signal }: Transfer): Promise<Blob> {
    return readFile(this.#link.api, id, file, signal);
  }

  async call(name: string, json: Json | undefined): Promise<Json | undefined> {
    const [, method, path] = /^(GET|POST|PUT|PATCH|DELETE) (\/\S*)$/.exec(name) ?? [];
    if (!path || (method === 'GET' && json !== undefined)) {
      const usage = 'A call is a method and a path, as in "GET /agent", and a GET takes no params.';
      throw new ThroughlineError('invalid', usage);
    }
    await this.#link.api.peer.confirm();
    const errors = { 400: 'rejected', 404: 'rejected', 409: 'rejected' };
    return (await this.#link.api.json(path, { method, json, errors })) as Json | undefined;
  }

  #summary(session: OpenCodeSession): SessionSummary {
    const { id, parentID: parentId } = session;
    return {
      id,
      ...describe(session),
      ...this.#link.activity.of(id),
      ...(parentId && { parentId }),
    };
  }

  #receive(event: HostEvent | undefined): void {
    // Nothing says whose the event was, and it may have been the end of a turn.
    if (!event) throw new ThroughlineError('host-error', 'OpenCode sent an unreadable event.');
    const id = event.properties.sessionID;
    if (typeof id !== 'string') return;
    let change;
    try {
      change = readChange(event, this.#link.drafts);
    } catch {
      // The event cannot be read, so whatever it could have changed is read again.
      this.#link.drafts.interrupt();
      if (event.type.startsWith('session.')) this.#link.onList({ type: 'break' });
      this.#follows.get(id)?.end('break');
    }
    if (change) this.#apply(id, change);
  }

  #apply(id: string, change: SessionChange): void {
    const { activity, onList } = this.#link;
    const follow = this.#follows.get(id);
    switch (change.type) {
      case 'created':
        return onList({ type: 'added', summary: this.#summary(change.session) });
      case 'updated':
        follow?.update(change.session);
        return onList(this.#updated(change.session));
      case 'deleted':
        activity.setRunning(id, false);
        this.#closeRequests(id);
        this.#archived.delete(id);
        follow?.end('gone');
        return onList({ type: 'deleted', id });
      case 'running':
        if (activity.setRetry(id, change.retry)) follow?.showRetry();
        if (!activity.setRunning(id, change.running)) return;
        // No event withdraws the requests of a turn that was stopped.
        if (!change.running) this.#closeRequests(id);
        break;
      case 'asked':
        activity.open(id, change.request);
        follow?.emit({ type: 'request', request: change.request });
        break;
      case 'answered':
        this.#closeRequests(id, change.requestId);
        break;
      default:
        follow?.apply(change);
        return this.#sender.observe(id, change);
    }
    onList({ type: 'status', id, ...activity.of(id) });
  }

  #updated(session: OpenCodeSession): ListEvent {
    const { id } = session;
    if (session.time.archived) {
      this.#archived.add(id);
      return { type: 'removed', id };
    }
    return this.#archived.delete(id)
      ? { type: 'added', summary: this.#summary(session) }
      : { type: 'status', id, ...describe(session) };
  }

  #closeRequests(sessionId: string, only?: string): void {
    const { activity } = this.#link;
    for (const { id } of only ? [{ id: only }] : activity.requests(sessionId)) {
      if (activity.close(id)) this.#follows.get(sessionId)?.emit({ type: 'request-closed', id });
    }
  }
}
