import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { LIMITS } from '../../src/shared/limits.ts';
import { INLINE_BYTES } from '../../src/shared/wire/files.ts';
import { sendText } from './respond.ts';

const REMEMBERED = 1000;
/** A prompt's text with every character escaped, and its files as base64. */
const BODY_BYTES = 8 * LIMITS.promptBytes + Math.ceil(INLINE_BYTES / 3) * 4;

interface UpstreamReply {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  readonly body: Buffer;
}

/**
 * Chromium sends a POST again, unasked, when a reused connection dies before the reply. A Host that
 * does not deduplicate would run that prompt twice. So a POST with an `Idempotency-Key` is forwarded
 * once, to its end even if the client hangs up, and a repeat gets the first outcome.
 */
export function forwardOnce(
  base: string,
  clean: (reply: UpstreamReply) => void,
): (request: http.IncomingMessage, response: http.ServerResponse) => void {
  const { host, origin, protocol } = new URL(base);
  const replies = new Map<string, Promise<UpstreamReply>>();

  async function forward(
    { url, headers }: http.IncomingMessage,
    body: Buffer,
  ): Promise<UpstreamReply> {
    const outgoing = (protocol === 'https:' ? https : http).request(base + url, {
      method: 'POST',
      headers: { ...headers, host, connection: 'close' },
      agent: false,
    });
    const [answer] = (await once(outgoing.end(body), 'response')) as [http.IncomingMessage];
    outgoing.on('error', () => answer.destroy());
    const { connection: _, 'transfer-encoding': __, ...kept } = answer.headers;
    const reply = { status: answer.statusCode ?? 502, headers: kept, body: await buffer(answer) };
    clean(reply);
    return reply;
  }

  async function handle(request: http.IncomingMessage): Promise<UpstreamReply> {
    // A request that was cut short throws here, before anything is forwarded or remembered.
    const body = await buffer(request);
    const { authorization, 'idempotency-key': given } = request.headers;
    const key = JSON.stringify([given, request.url, authorization]);
    const reply = replies.get(key) ?? forward(request, body);
    replies.set(key, reply);
    if (replies.size > REMEMBERED) replies.delete(replies.keys().next().value ?? key);
    return reply;
  }

  return (request, response) => {
    if (!(Number(request.headers['content-length']) <= BODY_BYTES)) {
      return sendText(response, 413, `State a Content-Length of at most ${BODY_BYTES}.`);
    }
    handle(request)
      .then(({ status, headers, body }) => response.writeHead(status, headers).end(body))
      .catch(() => sendText(response, 502, `The Host at ${origin} cannot be reached.`));
  };
}
