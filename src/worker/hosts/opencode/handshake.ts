import * as v from 'valibot';
import { ignore } from '../../../shared/async.ts';
import { ThroughlineError } from '../../../shared/errors.ts';
import { endpoint, readJson, quoted } from '../../../shared/wire/http.ts';
import { Activity } from './activity.ts';
import type { Api } from './api.ts';
import { HostEvents } from './stream.ts';

export const HEALTH_PATH = '/global/health';

const OLDEST_MINOR = 19;
const Health = v.object({ healthy: v.boolean(), version: v.string() });
const NOT_THIS_API = Object.fromEntries(
  [400, 404, 405, 426, 501].map((status) => [status, 'incompatible-host']),
);

/** Whether the server itself asks for a password. A proxy in front of it may want a cookie. */
export async function asksForPassword(url: string, signal: AbortSignal): Promise<boolean> {
  const options = { credentials: 'omit', redirect: 'manual', cache: 'no-store', signal } as const;
  // If it cannot be reached, the next call says so. Only the headers are wanted, so a body that has
  // broken does not matter either.
  const response = await fetch(endpoint(url, HEALTH_PATH), options).catch(ignore);
  response?.body?.cancel().catch(ignore);
  return /^basic/i.test(response?.headers.get('www-authenticate') ?? '');
}

/** Checks that the server is an OpenCode that we speak to, opens its events, and reads what runs. */
export async function handshake(
  api: Api,
  url: string,
): Promise<{ stream: HostEvents; activity: Activity; identity: string; directory: string }> {
  const incompatible = (cause: string) =>
    new ThroughlineError('incompatible-host', `The server at ${quoted(url)} ${cause}.`);

  const identifying = api.identify();
  // The health check says better what is wrong.
  identifying.catch(ignore);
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

  const host = await identifying;
  const stream = new HostEvents(await api.fetch('/event'));
  if ((await stream.next())?.type !== 'server.connected' || !stream.stamp) {
    throw incompatible(`does not open its events as OpenCode 1.${OLDEST_MINOR} does`);
  }
  const activity = new Activity();
  const loading = activity.load(api);
  loading.catch(ignore);
  // The events must be those of the Host that was asked.
  await api.peer.confirm();
  await loading;
  return { stream, activity, ...host };
}
