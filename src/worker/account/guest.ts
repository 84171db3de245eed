// With no tab open, a service worker runs the same Account for a while, as a guest.

import { abortable, childOf, ignore } from '../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../shared/errors.ts';
import { Retries } from '../../shared/retry.ts';
import { sleep } from '../../shared/runtime.ts';
import { isDue } from '../outbox/entry.ts';
import type { Disk } from '../storage/database.ts';
import { Identities } from './identities.ts';
import { accountsIn } from '../storage/schemas.ts';
import { Account } from './account.ts';
import { guestLock, ownerLock } from './owner.ts';
import { configure, type Platform, type WorkerOptions } from './platform.ts';
import type { Store } from './store.ts';

/**
 * How long to wait for the owner's lock. The sync event fires as the last tab closes, and that
 * tab's worker takes a moment to end.
 */
const OWNER_PATIENCE_MS = 10_000;
const CONNECT_PATIENCE_MS = 10_000;
/** Chromium ends a sync event after three minutes. */
const VISIT_LIMIT_MS = 150_000;
const LOOK_EVERY_MS = 500;
/**
 * How many checks in a row must find nothing going on before the visit ends. One is not enough,
 * because a Host accepts a prompt a moment before it starts the turn.
 */
const QUIET_LOOKS = 4;

/** Sends what waits, for every account. Rejects if the browser should try again later. */
export async function sendWhatWaits(platform: Platform, options: WorkerOptions): Promise<void> {
  const visits = accountsIn(await platform.disk.names()).map((name) =>
    visit(name, platform, options),
  );
  await Promise.allSettled(visits);
  await Promise.all(visits);
}

async function visit(name: string, platform: Platform, options: WorkerOptions): Promise<void> {
  const { runtime } = platform;
  const lifetime = new AbortController();
  const { signal } = lifetime;
  const giveWay = (): void =>
    lifetime.abort(new ThroughlineError('worker-lost', 'A tab has taken over.'));
  const cancelLimit = runtime.after(VISIT_LIMIT_MS, () => lifetime.abort());
  try {
    await takeIfFree(name, platform, signal, giveWay);
    // It may have been signed out meanwhile, and opening its databases would bring them back.
    if (!accountsIn(await platform.disk.names()).includes(name)) return;
    const context = {
      ...platform,
      disk: asGuest(platform.disk),
      guest: true,
      signal,
      tell: ignore,
      onStorageChange: ignore,
      retries: new Retries(runtime),
      epoch: runtime.uuid(),
      onFenced: giveWay,
    };
    const { params = {} } = await new Identities(context, name).read();
    const settings = configure(options, {
      account: name,
      params,
      credentials: async () => undefined,
    });
    await abortable(serve(new Account(name, settings, context)), signal);
  } catch (error) {
    // The tab that has taken over sends the rest, and asks for another event if it cannot.
    if (!hasCode(error, 'worker-lost')) throw error;
  } finally {
    cancelLimit();
    lifetime.abort();
  }
}

async function takeIfFree(
  name: string,
  { runtime, locks }: Platform,
  lifetime: AbortSignal,
  onStolen: () => void,
): Promise<void> {
  for (let waitedMs = 0; ; waitedMs += LOOK_EVERY_MS) {
    const attempt = childOf(lifetime);
    const request = { signal: attempt.signal, ifAvailable: true, onStolen };
    try {
      await locks!.acquire(guestLock(name), request);
      return await locks!.acquire(ownerLock(name), request);
    } catch (error) {
      attempt.abort();
      if (!hasCode(error, 'busy') || waitedMs >= OWNER_PATIENCE_MS) throw error;
    }
    await sleep(runtime, LOOK_EVERY_MS, lifetime);
  }
}

async function serve(account: Account): Promise<void> {
  const { runtime, signal } = account.context;
  account.open();
  if ((await account.stores.countUnsent()) === undefined)
    throw new ThroughlineError('storage', 'The outbox cannot be read.');
  const sentTo = new Set(account.stores.all().flatMap(waitingIn));
  if (sentTo.size === 0) return;
  account.connect();
  let offlineMs = 0;
  for (let quiet = 0; quiet < QUIET_LOOKS;) {
    await sleep(runtime, LOOK_EVERY_MS, signal);
    const { connector, engine } = account;
    const sending = waitingIn(engine.store).length > 0;
    offlineMs = connector.connection ? 0 : offlineMs + LOOK_EVERY_MS;
    if (offlineMs > CONNECT_PATIENCE_MS) {
      if (!sending) break;
      throw new ThroughlineError('offline', 'The Host cannot be reached.');
    }
    const replying = [...sentTo].some((id) => {
      const summary = engine.list.manager.summary(id);
      return (summary?.running && !summary.needsAnswer) || engine.sessions.get(id);
    });
    quiet = sending || replying || !connector.connection ? 0 : quiet + 1;
  }
  const { list, store } = account.engine;
  list.save();
  // These two reads queue behind all pending writes, so awaiting them flushes both databases. If
  // one fails, the next owner asks the Host again.
  await Promise.all([store.outbox.isKnown(), store.cache.usages()]).catch(ignore);
}

/** The sessions for which something will move without the user. */
function waitingIn({ outbox }: Store): string[] {
  const { operations } = outbox;
  return operations
    .sessionIds()
    .filter((id) => outbox.isOnItsWay(id) || operations.lane(id).some(isDue));
}

/** A guest may be of an older build than the page, so it takes every database as it finds it. */
function asGuest(disk: Disk): Disk {
  return { ...disk, open: (schema, onLost) => disk.open({ ...schema, asIs: true }, onLost) };
}
