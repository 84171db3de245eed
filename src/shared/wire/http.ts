// HTTP for adapters: fetch and validation that fail with our error codes.

import * as v from 'valibot';
import { abortError } from '../async.ts';
import { type ErrorCode, ThroughlineError } from '../errors.ts';

export interface HttpRequest extends Omit<RequestInit, 'headers'> {
  readonly headers?: Readonly<Record<string, string>>;
  /** The body, as JSON. With it, the method defaults to POST. */
  readonly json?: unknown;
}

/** Joins `path`, which starts with a slash, to a base URL that may have a path prefix. */
export function endpoint(base: string | URL, path: string): string {
  return String(base).replace(/\/+$/, '') + path;
}

/** An address for an error message. Its query, or a segment that starts with `~`, may be a secret. */
export function quoted(url: string): string {
  return url.replace(/\?.*/, '').replace(/\/~[^/]+/g, '/~…');
}

/** `fetch` refuses a header in another script, which would make a mistyped token look `offline`. */
export function bearer(token: string | undefined): Record<string, string> {
  return token ? { authorization: `Bearer ${token.replace(/[^ -~]+/g, encodeURI)}` } : {};
}

/**
 * Throws `offline` when the Host cannot be reached, directly or by a gateway, and `needs-auth` on
 * 401. What any other status means differs between Hosts, so the response is returned.
 */
export async function request(url: string, options: HttpRequest = {}): Promise<Response> {
  const { json, ...init } = options;
  const body = json !== undefined && {
    body: JSON.stringify(json),
    method: init.method ?? 'POST',
    headers: { 'content-type': 'application/json', ...init.headers },
  };
  const response = await fetch(url, { cache: 'no-store', ...init, ...body }).catch((cause) => {
    throw unreachable(url, cause, init.signal);
  });
  if (response.status === 401) throw await statusError(response, 'needs-auth');
  if ([502, 503, 504].includes(response.status)) throw await statusError(response, 'offline');
  return response;
}

/** The body as JSON, or undefined if it is empty. Throws `code` if it is something else. */
export async function readJson(
  response: Response,
  code: ErrorCode = 'host-error',
): Promise<unknown> {
  const text = await response.text().catch((cause) => {
    throw unreachable(response.url, cause);
  });
  try {
    return text ? JSON.parse(text) : undefined;
  } catch (cause) {
    throw new ThroughlineError(code, `${quoted(response.url)} did not answer with JSON.`, {
      cause,
    });
  }
}

/** The body, telling `progress` how many bytes have come. */
export async function readBlob(
  response: Response,
  progress: (bytes: number) => void,
): Promise<Blob> {
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      progress((bytes += chunk.length));
      controller.enqueue(chunk);
    },
  });
  const { body, headers, url } = response;
  return new Response(body?.pipeThrough(counter), { headers }).blob().catch((cause) => {
    throw unreachable(url, cause);
  });
}

/** An error that quotes the status and the start of the body. */
export async function statusError(
  response: Response,
  code: ErrorCode = 'host-error',
): Promise<ThroughlineError> {
  // If the body cannot be read, the status alone is reported.
  const detail = (await response.text().catch(() => '')).trim().slice(0, 300);
  return new ThroughlineError(
    code,
    `The Host answered ${response.status}${detail ? `: ${detail}` : '.'}`,
  );
}

/** Validates what a Host sent. `what` names it in the error, such as "session list". */
export function parse<Schema extends v.GenericSchema>(
  schema: Schema,
  value: unknown,
  what: string,
  code: ErrorCode = 'host-error',
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const path = v.getDotPath(issue);
  throw new ThroughlineError(
    code,
    `The Host's ${what} cannot be read${path ? ` at ${path}` : ''}: ${issue.message.slice(0, 200)}.`,
  );
}

function unreachable(url: string, cause: unknown, signal?: AbortSignal | null): ThroughlineError {
  return signal?.aborted
    ? abortError(signal)
    : new ThroughlineError('offline', `${quoted(url)} cannot be reached.`, { cause });
}
