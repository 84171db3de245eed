import * as v from 'valibot';
import { ignore } from '../../../shared/async.ts';
import { type ErrorCode, ThroughlineError } from '../../../shared/errors.ts';
import { toBase64 } from '../../../shared/wire/files.ts';
import { endpoint, parse, readJson, statusError } from '../../../shared/wire/http.ts';
import { PinnedHost } from '../../../shared/wire/pinned-host.ts';

export interface Target {
  readonly url: string;
  readonly directory?: string;
  readonly signal: AbortSignal;
  readonly login?: { readonly username: string; readonly password?: string };
  /** A browser that may send cookies also answers a Basic challenge, with a dialog of its own. */
  readonly omitCookies?: boolean;
}

export interface Call {
  readonly method?: string;
  readonly json?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
  /** What the statuses that are not a `host-error` mean for this call. */
  readonly errors?: Readonly<Partial<Record<number, ErrorCode>>>;
}

const Paths = v.object({ home: v.optional(v.string(), ''), directory: v.string() });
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
  readonly peer = new PinnedHost(async () => revealed(await this.#paths()));
  #target: Target;

  constructor(target: Target) {
    this.#target = target;
  }

  /** Learns whose sessions these are, and scopes every later call to their directory. */
  async identify(): Promise<{ identity: string; directory: string }> {
    const paths = await this.#paths();
    const { directory } = paths;
    // Without a directory, the list also has sessions whose events the stream does not carry.
    this.#target = { ...this.#target, directory };
    return { identity: this.peer.identify(revealed(paths)), directory };
  }

  async fetch(path: string, { errors, ...init }: Call = {}): Promise<Response> {
    const { url, directory, signal, login, omitCookies } = this.#target;
    const scope = directory
      ? `${path.includes('?') ? '&' : '?'}directory=${encodeURIComponent(directory)}`
      : '';
    const response = await this.peer.request(endpoint(url, path + scope), {
      ...init,
      signal: init.signal ?? signal,
      ...(omitCookies && { credentials: 'omit' }),
      headers: {
        ...init.headers,
        ...(login?.password && { authorization: basic(login.username, login.password) }),
      },
    });
    if (response.ok) return response;
    const code = errors?.[response.status];
    if (!code) throw await statusError(response);
    // A body that cannot be read leaves the status, which is reported below.
    const failure = (await readJson(response).catch(ignore)) as { name?: unknown } | undefined;
    const message = failureText(failure) ?? `The Host answered ${response.status}.`;
    // A gateway without a route and another Host answer 404 too, and `gone` erases stored history.
    if (code === 'gone') {
      if (failure?.name !== 'NotFoundError') throw new ThroughlineError('host-error', message);
      await this.peer.confirm();
    }
    throw new ThroughlineError(code, message);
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

  async #paths(): Promise<v.InferOutput<typeof Paths>> {
    return parse(Paths, await this.json('/path'), 'path');
  }
}

function revealed({ home, directory }: v.InferOutput<typeof Paths>): string[] {
  return ['opencode', home, directory];
}

function basic(username: string, password: string): string {
  const bytes = new TextEncoder().encode(`${username}:${password}`);
  return `Basic ${toBase64(bytes)}`;
}
