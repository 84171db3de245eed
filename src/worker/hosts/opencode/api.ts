import * as v from 'valibot';
import { ignore } from '../../../shared/async.ts';
import { type ErrorCode, ThroughlineError } from '../../../shared/errors.ts';
import { endpoint, readJson, request, statusError } from '../../../shared/wire/http.ts';

export interface Target {
  readonly url: string;
  readonly directory?: string;
  readonly signal: AbortSignal;
  readonly login?: { readonly username: string; readonly password?: string };
}

export interface Call {
  readonly method?: string;
  readonly json?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
  /** What the statuses that are not a `host-error` mean for this call. */
  readonly errors?: Readonly<Partial<Record<number, ErrorCode>>>;
}

const Failure = v.union([
  v.pipe(
    v.object({ data: v.object({ message: v.string() }) }),
    v.transform(({ data }) => data),
  ),
  v.object({ message: v.string() }),
]);

/** The first line of one of OpenCode's errors. A stack trace may follow it. */
export function failureText(error: unknown): string | undefined {
  const result = v.safeParse(Failure, error);
  return result.success ? result.output.message.split('\n')[0] : undefined;
}

export function sessionPath(id: string, messageId?: string): string {
  const path = `/session/${encodeURIComponent(id)}`;
  return messageId ? `${path}/message/${encodeURIComponent(messageId)}` : path;
}

/** OpenCode's HTTP API, scoped to one directory. */
export class Api {
  readonly #target: Target;

  constructor(target: Target) {
    this.#target = target;
  }

  async fetch(path: string, { errors, ...init }: Call = {}): Promise<Response> {
    const { url, directory, signal, login } = this.#target;
    const scope = directory
      ? `${path.includes('?') ? '&' : '?'}directory=${encodeURIComponent(directory)}`
      : '';
    const response = await request(endpoint(url, path + scope), {
      ...init,
      signal: init.signal ?? signal,
      // Otherwise the browser answers a 401 with a password dialog of its own.
      ...(login && { credentials: 'omit' }),
      headers: {
        ...init.headers,
        ...(login?.password && { authorization: basic(login.username, login.password) }),
      },
    });
    if (response.ok) return response;
    const code = errors?.[response.status];
    if (!code) throw await statusError(response);
    const failure = (await readJson(response).catch(ignore)) as { name?: unknown } | undefined;
    // A gateway also answers 404 while it has no route, and `gone` erases the stored history.
    throw new ThroughlineError(
      code === 'gone' && failure?.name !== 'NotFoundError' ? 'host-error' : code,
      failureText(failure) ?? `The Host answered ${response.status}.`,
    );
  }

  async json(path: string, call?: Call): Promise<unknown> {
    return readJson(await this.fetch(path, call));
  }

  /** One message with its parts, or undefined if there is none. */
  message(sessionId: string, id: string, signal?: AbortSignal): Promise<unknown> {
    return this.json(sessionPath(sessionId, id), { signal, errors: { 404: 'gone' } }).catch(
      (error: ThroughlineError) => {
        if (error.code !== 'gone') throw error;
      },
    );
  }
}

function basic(username: string, password: string): string {
  const bytes = new TextEncoder().encode(`${username}:${password}`);
  return `Basic ${btoa(String.fromCharCode(...bytes))}`;
}
