import { ignore } from '../shared/async.ts';
import { check, hasCode, signedOut, ThroughlineError } from '../shared/errors.ts';
import { promptOf } from '../shared/prompts.ts';
import type { Status } from '../shared/snapshots.ts';
import type { Store, Sync } from './api.ts';
import { Calls } from './calls.ts';
import type { FirstPaint } from './first-paint.ts';
import { jsonCopy } from './json-copy.ts';
import { Link, type LinkOptions } from './link/link.ts';
import { search } from './search.ts';
import { createSession } from './session.ts';
import { Stores } from './stores.ts';
import { CallOrder } from './call-order.ts';

/** A tab's whole side, free of any browser API. It attaches once `link.resume` is called. */
export function createSync(
  options: LinkOptions,
  missing: Status['missing'],
  paint?: FirstPaint,
): { sync: Sync; link: Link } {
  const { runtime } = options;
  const stores = new Stores(missing, runtime, paint);
  const link = new Link(options, {
    attached(attachment) {
      stores.attached(attachment);
      // Only the memory of the last worker held these. If this fails too, the tab still shows them.
      for (const { sessionId, ...pending } of stores.unsaved()) {
        calls
          .repeating('send', { sessionId, prompt: promptOf(pending), mode: 'recovered' })
          .catch(ignore);
      }
    },
    batch: (batch) => stores.mirror.apply(batch),
    detached: (failure) => stores.detached(failure),
    ended: (reason) => stores.ended(reason),
  });
  const calls = new Calls(link, runtime, stores);
  const tools = {
    link,
    options,
    stores,
    calls,
    order: new CallOrder(),
    jumps: new Map<string, number>(),
    uuid: () => runtime.uuid(),
  };

  const sync: Sync = {
    status: readOnly(stores.status),
    sessions: readOnly(stores.list.cell),
    session(id) {
      check(typeof id === 'string' && id !== '', 'A session id is a string that is not empty.');
      return createSession(id, tools);
    },
    async create(request = {}) {
      const sound = typeof request === 'object' && typeof (request.title ?? '') === 'string';
      check(sound, "`create` takes an object such as { title: 'A title' }.");
      return calls.once(
        'create',
        jsonCopy({ id: request.id, title: request.title, options: request.options }),
        request.signal,
      );
    },
    refresh: ({ signal } = {}) => calls.repeating('refresh', undefined, signal),
    call: async (method, params, { signal } = {}) =>
      calls.once('call', jsonCopy({ method, params }), signal),
    search: (query, searchOptions) => search(calls, query, searchOptions),
    inspect: ({ signal } = {}) => calls.repeating('inspect', undefined, signal),
    async signOut({ discardUnsent = false, signal } = {}) {
      try {
        await calls.repeating('signOut', { discardUnsent }, signal);
      } catch (error) {
        if (!hasCode(error, 'signed-out')) throw error;
      }
      link.end(signedOut());
    },
    close: () => link.end(new ThroughlineError('closed', 'This connection has been closed.')),
  };
  return { sync, link };
}

function readOnly<T>({ subscribe, getSnapshot }: Store<T>): Store<T> {
  return { subscribe, getSnapshot };
}
