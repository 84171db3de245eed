import type { IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { isBrowserKey } from './cookies.ts';
import type { Gate } from './gate.ts';
import { sendText } from './respond.ts';

const BODY_BYTES = 16 * 1024;

/** `/host/sign-in?key=…`. A POST exchanges the token or the link's code, its body, for a cookie. */
export async function signIn(
  request: IncomingMessage,
  response: ServerResponse,
  gate: Gate | undefined,
): Promise<void> {
  response.setHeader('cache-control', 'no-store');
  // No cache answers this URL, so a visit meets the login of any proxy in front, and then the app.
  if (request.method !== 'POST') return void response.writeHead(303, { location: '../' }).end();
  if (!gate) return sendText(response, 404, 'This server has no token.');
  if (!(Number(request.headers['content-length']) <= BODY_BYTES)) {
    return sendText(response, 413, `State a Content-Length of at most ${BODY_BYTES}.`);
  }
  const key = new URLSearchParams(request.url?.split('?')[1]).get('key') ?? '';
  if (!isBrowserKey(key))
    return sendText(response, 400, 'Give a random `key` of 16 to 64 letters.');
  const cookie = await gate.signIn(request, key, await text(request));
  if (cookie) response.writeHead(204, { 'set-cookie': cookie }).end();
  else sendText(response, 401, 'The token is wrong.');
}
