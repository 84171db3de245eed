// Posts a turn and resumes one, with the requests that the SDK's own hook would make.

import { hasCode, ThroughlineError, toInfo, type ErrorCode } from '../../../shared/errors.ts';
import { readChunks } from '../../../shared/ui-messages/index.ts';
import { mergeHeaders, reasonOf, resolve, send } from './http.ts';
import type { Post, Settings } from './options.ts';

export type Chunks = AsyncIterable<unknown>;

/** Throws `rejected` or `needs-auth` for a refusal. After any other error the turn may be running. */
export async function post(settings: Settings, request: Post): Promise<Chunks> {
  const { transport } = settings;
  try {
    return transport
      ? chunksOf(await transport.sendMessages(request).catch(throwFromTransport))
      : await postToRoute(settings, request);
  } catch (cause) {
    if (cause instanceof ThroughlineError) throw cause;
    // One of the app's own options threw, before anything had left.
    throw new ThroughlineError('rejected', toInfo(cause).message, { cause });
  }
}

/** Undefined if no reply is running. */
export async function reconnect(
  settings: Settings,
  chatId: string,
  signal: AbortSignal,
): Promise<Chunks | undefined> {
  if (settings.transport) {
    const request = { chatId, abortSignal: signal };
    const stream = await settings.transport.reconnectToStream(request).catch(throwFromTransport);
    return stream ? chunksOf(stream) : undefined;
  }
  const draft = await draftOf(settings, { chatId });
  const prepared = await settings.prepareReconnectToStreamRequest?.(draft);
  const path = `/${encodeURIComponent(chatId)}/stream`;
  const url = prepared?.api ?? settings.api.replace(/\/?(?=[?#]|$)/, () => path);
  const response = await send(settings, url, {
    method: 'GET',
    headers: mergeHeaders(prepared?.headers ?? draft.headers),
    credentials: prepared?.credentials ?? draft.credentials,
    signal,
  });
  return response.status === 204 ? undefined : bodyOf(response);
}

async function postToRoute(settings: Settings, request: Post): Promise<Chunks> {
  const { chatId: id, messages, trigger, messageId } = request;
  const draft = await draftOf(settings, request);
  const prepared = await settings.prepareSendMessagesRequest?.({
    ...draft,
    messages,
    trigger,
    messageId,
  });
  const response = await send(settings, prepared?.api ?? draft.api, {
    method: 'POST',
    headers: mergeHeaders(
      { 'content-type': 'application/json' },
      prepared?.headers ?? draft.headers,
    ),
    body: JSON.stringify(prepared?.body ?? { ...draft.body, id, messages, trigger, messageId }),
    credentials: prepared?.credentials ?? draft.credentials,
    signal: request.abortSignal,
  });
  return bodyOf(response);
}

async function draftOf(settings: Settings, request: Pick<Post, 'chatId' | 'body' | 'metadata'>) {
  return {
    id: request.chatId,
    api: settings.api,
    body: { ...(await resolve(settings.body)), ...request.body },
    headers: mergeHeaders(await resolve(settings.headers)),
    credentials: await resolve(settings.credentials),
    requestMetadata: request.metadata,
  };
}

async function bodyOf(response: Response): Promise<Chunks> {
  if (response.ok) return readChunks(response);
  throw new ThroughlineError(codeOf(response.status), await reasonOf(response));
}

/** A gateway that gives up does not stop the turn, and a 409 says that an earlier copy arrived. */
function codeOf(status: number): ErrorCode {
  if (status === 401) return 'needs-auth';
  return [409, 502, 504].includes(status) || status > 519 ? 'host-error' : 'rejected';
}

/** A transport throws what `fetch` threw, or an error with the response's text and perhaps its status. */
function throwFromTransport(cause: unknown): never {
  if (hasCode(cause, 'rejected', 'needs-auth', 'offline')) throw cause;
  const { statusCode } = Object(cause) as { statusCode?: number };
  const unanswered = cause instanceof TypeError || cause instanceof DOMException;
  // With no status it may be a gateway's 504, behind which the turn runs.
  const code = unanswered ? 'offline' : statusCode ? codeOf(statusCode) : 'host-error';
  throw new ThroughlineError(code, toInfo(cause).message, { cause });
}

/** Safari cannot iterate a stream. */
async function* chunksOf(stream: ReadableStream<unknown>): Chunks {
  const reader = stream.getReader();
  for (;;) {
    const { done, value } = await reader.read().catch(throwFromTransport);
    if (done) return;
    yield value;
  }
}
