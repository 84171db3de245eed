// Calls to the Host, and its errors in our terms.

import * as v from 'valibot';
import { type ErrorCode, hasCode, ThroughlineError } from '../../../shared/errors.ts';
import {
  bearer,
  endpoint,
  parse,
  readJson,
  statusError,
  quoted,
} from '../../../shared/wire/http.ts';
import { PinnedHost } from '../../../shared/wire/pinned-host.ts';

const SPEAKS = 'DeepSeek Harness 0.1.0-rc.8';
/** What that release calls itself in `host.describe`. */
const DESCRIBED_VERSION = '0.0.1';

const Reply = v.object({
  result: v.variant('ok', [
    v.object({ ok: v.literal(true), value: v.optional(v.unknown()) }),
    v.object({ ok: v.literal(false), error: v.object({ code: v.string(), message: v.string() }) }),
  ]),
});
const Description = v.object({
  version: v.string(),
  home: v.optional(v.string(), ''),
  cwd: v.optional(v.string(), ''),
  provider: v.optional(v.string(), ''),
});
type Description = v.InferOutput<typeof Description>;
const Described = v.object({ result: v.object({ value: Description }) });
const Echo = v.object({ rpcId: v.string() });
const Receipt = v.object({ accepted: v.boolean(), reason: v.optional(v.string()) });

/** Every other code is a refusal that left the Host as it was. */
const CODES = new Map<string, ErrorCode>([
  ['session-not-found', 'gone'],
  ['subagent-not-found', 'gone'],
  ['internal', 'host-error'],
  ['cancelled', 'host-error'],
  ['workspace-attach-failed', 'host-error'],
]);

export interface RpcTarget {
  readonly url: string;
  readonly token?: string;
  /** Where new sessions work, if not where the Host was started. */
  readonly cwd?: string;
}

export class Rpc {
  readonly peer = new PinnedHost(async () => this.#revealed(await this.#describe()));
  readonly #cwd: string | undefined;
  readonly #url: string;
  readonly #signal: AbortSignal;
  readonly #headers: Record<string, string>;
  #count = 0;

  constructor({ url, token, cwd }: RpcTarget, signal: AbortSignal) {
    this.#cwd = cwd;
    this.#url = url;
    this.#signal = signal;
    this.#headers = bearer(token);
  }

  /** A refusal carries the Host's own code as its `cause`. */
  async call(method: string, payload: unknown = {}, promptId?: string): Promise<unknown> {
    const rpcId = promptId ?? String(++this.#count);
    // A browser sends a POST again by itself when a kept-alive socket dies before the reply.
    // The key lets a proxy tell that from the user's retry.
    const once = promptId ? { 'idempotency-key': `${promptId}-${Math.random()}` } : undefined;
    const reply = await this.#post(method, envelope(method, rpcId, payload), once);
    const { result } = parse(Reply, reply, 'reply');
    if (result.ok) return result.value;
    const { code, message } = result.error;
    // A different Host at this address would lack the session too, so check who answered.
    if (CODES.get(code) === 'gone') await this.peer.confirm();
    throw new ThroughlineError(CODES.get(code) ?? 'rejected', message, { cause: code });
  }

  /** Answers the request that came in the frame `rpcId`. */
  async respond(rpcId: string, value: unknown): Promise<void> {
    const body = { type: 'client-response', rpcId, result: { ok: true, value } };
    const { accepted, reason } = parse(Receipt, await this.#post('respond', body), 'receipt');
    if (accepted) return;
    throw reason === 'not-pending'
      ? notPending()
      : new ThroughlineError('rejected', 'The answer does not fit the request.');
  }

  /** Resolves true once the session's log is on the Host's disk: an export writes it out first. */
  async flush(sessionId: string): Promise<boolean> {
    const path = `/api/session.export?sessionId=${encodeURIComponent(sessionId)}`;
    const options = { method: 'HEAD', headers: this.#headers, signal: this.#signal };
    return (await this.peer.request(endpoint(this.#url, path), options)).ok;
  }

  /** Throws `incompatible-host`, with the cause, unless this is the release that we speak. */
  async identify(): Promise<{ identity: string; cwd: string; provider: string }> {
    const description = await this.#describe().catch((error: Error) => {
      throw hasCode(error, 'rejected', 'host-error') ? this.#incompatible(error.message) : error;
    });
    const { version } = description;
    if (version !== DESCRIBED_VERSION) throw this.#incompatible(`It reports version ${version}.`);
    const identity = this.peer.identify(this.#revealed(description));
    return { identity, cwd: this.#cwd ?? description.cwd, provider: description.provider };
  }

  /**
   * Whether a proxy keeps a repeated `Idempotency-Key` from the Host. The Host echoes a call's id,
   * so the second of two harmless calls shows whether it got there.
   */
  async forwardsOnce(): Promise<boolean> {
    const method = 'host.describe';
    const headers = { 'idempotency-key': `check-${Date.now()}-${Math.random()}` };
    await this.#post(method, envelope(method, 'first'), headers);
    const repeat = await this.#request(method, envelope(method, 'repeat'), headers);
    // The header's specification lets a proxy refuse a repeat with these.
    if ([409, 422].includes(repeat.status)) return true;
    if (!repeat.ok) throw await statusError(repeat);
    return parse(Echo, await readJson(repeat), 'reply').rpcId === 'first';
  }

  async #describe(): Promise<Description> {
    const reply = await this.#post('host.describe', envelope('host.describe', 'describe'));
    return parse(Described, reply, 'reply').result.value;
  }

  /** The home holds the sessions, and the directory is the project that a new one works on. */
  #revealed({ home, cwd }: Description): string[] {
    return ['deepseek', home, this.#cwd ?? cwd];
  }

  #incompatible(cause: string): ThroughlineError {
    const message = `${quoted(this.#url)} does not answer as ${SPEAKS}, which this adapter speaks. ${cause}`;
    return new ThroughlineError('incompatible-host', message);
  }

  #request(method: string, json: unknown, headers?: Record<string, string>): Promise<Response> {
    // Some methods have a slash in their name, such as `commands/execute`.
    const path = method.split('/').map(encodeURIComponent).join('/');
    return this.peer.request(endpoint(this.#url, `/api/${path}`), {
      json,
      headers: { ...this.#headers, ...headers },
      signal: this.#signal,
    });
  }

  async #post(method: string, json: unknown, headers?: Record<string, string>): Promise<unknown> {
    const response = await this.#request(method, json, headers);
    if (response.ok) return readJson(response);
    if (response.status !== 403) {
      // Only these statuses prove a refusal. A proxy may answer 409 to the repeat of a prompt that
      // it has forwarded.
      const refused = [400, 404, 413].includes(response.status);
      throw await statusError(response, refused ? 'rejected' : 'host-error');
    }
    throw new ThroughlineError(
      'rejected',
      'The Host answered 403. It serves only pages of its own origin, on a name that it trusts.',
    );
  }
}

function envelope(method: string, rpcId: string, payload: unknown = {}): object {
  return { type: 'client-request', rpcId, method, payload };
}

export function refusedWith(error: unknown, hostCode: string): boolean {
  return error instanceof ThroughlineError && error.cause === hostCode;
}

export function notPending(): ThroughlineError {
  return new ThroughlineError('not-pending', 'The request was answered or withdrawn already.');
}
