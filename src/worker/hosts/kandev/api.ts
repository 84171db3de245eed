// The one WebSocket, and HTTP for the little that Kandev does not offer on it.

import * as v from 'valibot';
import { abortError, childOf, ignore, onAbort } from '../../../shared/async.ts';
import { type ErrorCode, hasCode, ThroughlineError } from '../../../shared/errors.ts';
import {
  bearer,
  endpoint,
  type HttpRequest,
  parse,
  readJson,
  statusError,
  quoted,
} from '../../../shared/wire/http.ts';
import { PinnedHost } from '../../../shared/wire/pinned-host.ts';
import { openSocket, Replies, socketUrl } from '../../../shared/wire/socket.ts';

export interface KandevApi {
  /** Aborts when the engine is done with this connection. */
  readonly signal: AbortSignal;
  readonly identity: string;
  readonly peer: PinnedHost;
  call(action: string, payload?: unknown): Promise<unknown>;
  /** Throws `gone` for a session that Kandev lacks, and `rejected` for the other refusals. */
  fetch(path: string, options: HttpRequest): Promise<Response>;
  /** As `fetch`, for JSON. */
  http(path: string, json?: unknown): Promise<unknown>;
}

export interface KandevListener {
  notification(action: string, payload: unknown): void;
  closed(error: Error): void;
}

const Frame = v.object({
  id: v.optional(v.string(), ''),
  type: v.string(),
  action: v.optional(v.string(), ''),
  payload: v.optional(v.unknown()),
});
const Failure = v.fallback(v.object({ code: v.string(), message: v.string() }), {
  code: '',
  message: 'It gave no reason.',
});
const Health = v.object({ service: v.string(), version: v.optional(v.string()) });
const Me = v.object({ user: v.object({ id: v.string(), created_at: v.string() }) });

/** Kandev drops replies when 256 frames wait for one socket. */
const CALLS_AT_ONCE = 16;

const CODES: Readonly<Record<string, ErrorCode>> = {
  BAD_REQUEST: 'rejected',
  VALIDATION_ERROR: 'rejected',
  FORBIDDEN: 'rejected',
  NOT_FOUND: 'rejected',
  UNAUTHORIZED: 'needs-auth',
  UNKNOWN_ACTION: 'unsupported',
  queue_full: 'busy',
};

export async function openApi(
  url: string,
  token: string | undefined,
  listener: KandevListener,
  signal: AbortSignal,
): Promise<KandevApi> {
  const headers = bearer(token);
  const replies = new Replies();
  let isChecked = false;
  const peer = new PinnedHost(async () => revealed(await readJson(await exchange('/user'))));

  async function exchange(path: string, options?: HttpRequest): Promise<Response> {
    const init = { headers, signal, ...options };
    const response = await peer.request(endpoint(url, `/api/v1${path}`), init);
    if (response.ok) return response;
    throw await statusError(response, response.status < 500 ? 'rejected' : 'host-error');
  }

  async function fetch(path: string, options: HttpRequest): Promise<Response> {
    if (options.json ?? options.body) await peer.confirm();
    return exchange(path, options).catch(async (error: Error) => {
      if (!hasCode(error, 'rejected')) throw error;
      // A gateway without a route and another user get a 404 too, and `gone` erases stored history.
      await peer.confirm();
      const gone = /\b404: \{"error":"task session not found"/.test(error.message);
      throw gone ? new ThroughlineError('gone', error.message) : error;
    });
  }

  function frame(value: unknown): void {
    const { success, output } = v.safeParse(Frame, value);
    // An unreadable frame is skipped. If it held rows, the next revision shows the loss.
    if (!success || !isChecked) return;
    if (output.type === 'notification') listener.notification(output.action, output.payload);
    else if (output.type === 'response') replies.resolve(output.id, output.payload);
    else replies.reject(output.id, toError(output.payload));
  }

  function closed(error: ThroughlineError): void {
    replies.rejectAll(error);
    // A server that is no Kandev may hang up before the check has said what is wrong with it.
    if (isChecked) listener.closed(error);
  }

  const query = token ? `?token=${encodeURIComponent(token)}` : '';
  const life = childOf(signal);
  const opening = openSocket(socketUrl(url, `/ws${query}`), { frame, closed }, life.signal);
  opening.catch(ignore);
  await checkHost(peer, url, headers, signal).catch((error: unknown) => {
    life.abort();
    throw error;
  });
  isChecked = true;
  const socket = await opening.catch(async (error: unknown) => {
    // A browser hides the handshake's status, and this throws `needs-auth` if that was the cause.
    const response = await peer.request(endpoint(url, '/api/v1/workspaces'), { headers, signal });
    // Only the status was wanted, so a body that has broken does not matter.
    response.body?.cancel().catch(ignore);
    throw error;
  });
  onAbort(signal, () => replies.rejectAll(abortError(signal)));

  const call = (action: string, payload: unknown = {}) =>
    replies.request((id) => socket.send({ id, type: 'request', action, payload }));
  // This also waits for Kandev to add the socket to those that it broadcasts to.
  const identity = peer.identify(revealed(await call('user.get')));
  const http = async (path: string, json?: unknown) => readJson(await fetch(path, { json }));
  return { signal, identity, peer, call, fetch, http };
}

/** A call whose reply is validated. */
export async function ask<Schema extends v.GenericSchema>(
  link: KandevApi,
  action: string,
  payload: object,
  schema: Schema,
): Promise<v.InferOutput<Schema>> {
  return parse(schema, await link.call(action, payload), `reply to ${action}`);
}

export async function eachFew<T>(items: readonly T[], visit: (item: T) => Promise<void>) {
  const remaining = items.values();
  const visitRemaining = async () => {
    for (const item of remaining) await visit(item);
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, visitRemaining));
}

export function sessionPath(sessionId: string): string {
  return `/task-sessions/${encodeURIComponent(sessionId)}`;
}

/** Go sends an empty list as null. */
export function listOf<Item extends v.GenericSchema>(item: Item) {
  return v.nullish(v.array(item), []);
}

/** Text that may be missing, or null. */
export const text = v.fallback(v.string(), '');

async function checkHost(
  peer: PinnedHost,
  url: string,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<void> {
  const response = await peer.request(endpoint(url, '/health'), { headers, signal });
  if (response.status >= 500) throw await statusError(response, 'offline');
  const health = v.safeParse(Health, await readJson(response, 'incompatible-host').catch(notJson));
  if (!health.success || health.output.service !== 'kandev') {
    const answer = response.ok ? 'does not name Kandev' : `answered ${response.status}`;
    throw incompatible(`${quoted(url)} is not a Kandev server: its /health ${answer}.`);
  }
  const { version } = health.output;
  // Earlier releases lack the revisions that reveal a lost frame.
  if (!(Number(/^v?0\.(\d+)\./.exec(version ?? '')?.[1]) >= 95)) {
    const found = version ? `Kandev ${version}` : 'a Kandev that states no version';
    throw incompatible(`${quoted(url)} runs ${found}. This adapter needs 0.95 or a later 0.x.`);
  }
}

/** The first user has the same id on every Kandev. The moment of its creation tells them apart. */
function revealed(reply: unknown): string[] {
  const { user } = parse(Me, reply, 'user');
  return ['kandev', user.id, user.created_at];
}

function notJson(error: ThroughlineError): undefined {
  if (error.code !== 'incompatible-host') throw error;
}

export function incompatible(message: string): ThroughlineError {
  return new ThroughlineError('incompatible-host', message);
}

export function notPending(): ThroughlineError {
  return new ThroughlineError('not-pending', 'The request was answered or withdrawn already.');
}

function toError(payload: unknown): ThroughlineError {
  const { code, message } = v.parse(Failure, payload);
  return new ThroughlineError(CODES[code] ?? 'host-error', `Kandev: ${message}`);
}
