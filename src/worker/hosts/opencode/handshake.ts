import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import { parse, readJson } from '../../../shared/wire/http.ts';
import type { Api } from './api.ts';
import { EventStream } from './stream.ts';

export const HEALTH_PATH = '/global/health';

const OLDEST_MINOR = 19;
const Health = v.object({ healthy: v.boolean(), version: v.string() });
const NOT_THIS_API = Object.fromEntries(
  [400, 404, 405, 426, 501].map((status) => [status, 'incompatible-host']),
);

/** Checks that the server is an OpenCode that we speak to, and opens its events. */
export async function handshake(
  api: Api,
  url: string,
): Promise<{ stream: EventStream; directory: string }> {
  const incompatible = (cause: string) =>
    new ThroughlineError('incompatible-host', `The server at ${url} ${cause}.`);

  const health = await api
    .fetch(HEALTH_PATH, { errors: { ...NOT_THIS_API, 403: 'needs-auth' } })
    .then((response) => readJson(response, 'incompatible-host'))
    .catch((error: ThroughlineError) => {
      if (error.code !== 'incompatible-host') throw error;
    });
  if (!v.is(Health, health)) {
    throw incompatible(`is not OpenCode: ${HEALTH_PATH} does not give a version`);
  }
  const [major, minor = 0] = health.version.split('.').map(Number);
  if (major !== 1 || !(minor >= OLDEST_MINOR)) {
    throw incompatible(
      `is OpenCode ${health.version}, and this adapter speaks 1.${OLDEST_MINOR} and later 1.x`,
    );
  }

  const { directory } = parse(v.object({ directory: v.string() }), await api.json('/path'), 'path');
  const stream = new EventStream(await api.fetch('/event'));
  if ((await stream.next())?.type !== 'server.connected' || !stream.stamp) {
    throw incompatible(`does not open its events as OpenCode 1.${OLDEST_MINOR} does`);
  }
  return { stream, directory };
}
