import * as v from 'valibot';
import { PAGE_ROWS } from '../../../src/shared/limits.ts';
import { digestOfRow } from '../../../src/worker/hosts/embedded/protocol.ts';
import type { Actions } from '../actions.ts';
import { Answer, Count, Id, Options, readParams, Title } from '../params.ts';
import { waitingRequests } from '../records/requests.ts';
import { readChanges, readPage, readPageAt } from '../records/rows.ts';
import { listChanges } from './list.ts';

export type Method = (user: string, params: unknown) => Promise<unknown>;

/** The methods whose replies speak of a session's rows or requests, and so queue behind its events. */
export const IN_SESSION_ORDER = new Set([
  'page',
  'pageAt',
  'changes',
  'send',
  'lookup',
  'requests',
]);

/** A method whose parameters are validated first. */
function method<Entries extends v.ObjectEntries>(
  entries: Entries,
  run: (user: string, params: ReturnType<typeof readParams<Entries>>) => Promise<unknown>,
): Method {
  return async (user, params) => run(user, readParams(entries, params));
}

/** The methods that do not depend on the connection. `ClientConnection` has the others, such as `send`. */
export function hostMethods(actions: Actions): ReadonlyMap<string, Method> {
  const session = Id;
  const text = v.optional(v.string());
  const limit = v.optional(v.pipe(Count, v.minValue(1)), PAGE_ROWS);
  const time = v.pipe(v.number(), v.transform(Math.floor), Count);
  const known = v.optional(v.object({ updatedAt: time, promptIds: v.array(v.string()) }));
  const digests = v.optional(v.pipe(v.array(v.string()), v.maxLength(PAGE_ROWS)), []);

  const methods: Record<string, Method> = {
    list: method({ known: v.optional(v.record(v.string(), v.string())) }, async (user, p) => {
      const list = await actions.list(user);
      return p.known ? listChanges(list, p.known) : list;
    }),
    create: method({ session: v.optional(Id), title: Title, options: Options }, (user, p) =>
      actions.create(user, { id: p.session, title: p.title, options: p.options }),
    ),
    delete: method({ session, known }, (user, p) => actions.delete(user, p.session, p.known)),
    rename: method({ session, title: v.unwrap(Title), operation: text }, (user, p) =>
      actions.rename(user, p.session, p.title, p.operation),
    ),
    markRead: method({ session, upTo: time }, (user, p) =>
      actions.markRead(user, p.session, p.upTo),
    ),
    page: method({ session, cursor: text, limit }, (user, p) =>
      actions.read(user, p.session, (tx, { num }) => readPage(tx, num, p)),
    ),
    pageAt: method({ session, key: v.string(), before: Count, after: Count }, (user, p) =>
      actions.read(user, p.session, (tx, { num }) => readPageAt(tx, num, p)),
    ),
    changes: method({ session, since: text, limit, known: digests }, async (user, p) => {
      const changes = await actions.read(user, p.session, (tx, one) => readChanges(tx, one, p));
      if (p.known.length === 0) return changes;
      const indexes = new Map(p.known.map((digest, index) => [digest, index]));
      return { ...changes, rows: changes.rows.map((row) => indexes.get(digestOfRow(row)) ?? row) };
    }),
    lookup: method({ session, prompt: Id }, async (user, p) => ({
      delivery: await actions.lookup(user, p.session, p.prompt),
    })),
    withdraw: method({ session, prompt: Id }, (user, p) =>
      actions.withdraw(user, p.session, p.prompt),
    ),
    stop: method({ session, seen: text }, (user, p) => actions.stop(user, p.session, p.seen)),
    requests: method({ session }, async (user, p) => {
      const waiting = await actions.read(user, p.session, (tx, s) => waitingRequests(tx, [s.num]));
      return waiting.map(({ request }) => request);
    }),
    answer: method({ session, request: v.string(), answer: Answer }, (user, p) =>
      actions.answer(user, p.session, p.request, p.answer),
    ),
  };
  return new Map(Object.entries(methods));
}
