// What the Host's owner can do with the data, from their own code.

import * as v from 'valibot';
import { ignore } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { UIMessage } from '../../../src/shared/ui-messages/index.ts';
import type { SessionSummary } from '../../../src/worker/connection/contract.ts';
import type { HostNode } from '../node.ts';
import { Count, Id, readParams, Title } from '../params.ts';
import { eraseUser } from './erase-user.ts';
import { importMessages } from './import.ts';
import { toTime } from './imported.ts';
import { readMessages, type MessagePage } from './messages.ts';
import { readSessions, type SessionPage } from './sessions.ts';

interface OfUser {
  readonly user: string;
}

interface OfSession extends OfUser {
  readonly sessionId: string;
}

interface Paged {
  readonly limit: number;
  /** The `next` of the page before. */
  readonly cursor?: string | undefined;
}

export interface DataCalls {
  /** A page of a user's sessions. */
  sessions(request: OfUser & Paged): Promise<SessionPage>;
  /** All of a user's sessions, the most recently updated first. */
  sessions(request: OfUser): Promise<SessionSummary[]>;
  /** The newest `limit` messages, or those before `cursor`. */
  messages(request: OfSession & Paged): Promise<MessagePage>;
  /** A whole transcript, with its files as data URLs. */
  messages(request: OfSession): Promise<UIMessage[]>;
  /** Stores all the UI messages or none, and runs no agent. A repeat adds only those that are new. */
  import(
    request: OfSession & {
      readonly messages: Iterable<object> | AsyncIterable<object>;
      readonly title?: string;
      /** By default the latest `createdAt` of a message or its metadata, or else now. */
      readonly updatedAt?: Date | string | number;
    },
  ): Promise<{ added: number }>;
  /** Ends a session's turn, and removes its transcript and files. */
  delete(request: OfSession): Promise<void>;
  /** Ends a user's turns and connections, and removes all that is theirs or names them. */
  deleteUser(user: string): Promise<void>;
}

const PAGING = { limit: v.optional(v.pipe(Count, v.minValue(1))), cursor: v.optional(v.string()) };

const Messages = v.custom<Iterable<unknown> | AsyncIterable<unknown>>(
  (value) =>
    typeof value === 'object' &&
    value !== null &&
    (Symbol.iterator in value || Symbol.asyncIterator in value),
  'An array or an async iterable of UI messages is expected',
);

const Time = v.pipe(v.unknown(), v.transform(toTime), v.number('A date is expected'));

export function dataCalls(node: HostNode): DataCalls {
  const { context, actions, broadcaster } = node;

  async function sessions(request: unknown): Promise<SessionPage | SessionSummary[]> {
    const { user, ...paging } = readCall(node, { user: Id, ...PAGING }, request);
    const whole = isWhole(paging);
    const page = await context.users.read(user, (tx) => readSessions(tx, user, paging));
    return whole ? page.sessions : page;
  }

  async function messages(request: unknown): Promise<MessagePage | UIMessage[]> {
    const entries = { user: Id, sessionId: Id, ...PAGING };
    const { user, sessionId, ...paging } = readCall(node, entries, request);
    const whole = isWhole(paging);
    const page = await readMessages(context, user, sessionId, paging);
    return whole ? page.messages : page;
  }

  return {
    sessions: sessions as DataCalls['sessions'],
    messages: messages as DataCalls['messages'],
    async import(request) {
      const updatedAt = v.optional(Time);
      const entries = { user: Id, sessionId: Id, title: Title, updatedAt, messages: Messages };
      const importing = importMessages(context, readCall(node, entries, request), (session) => {
        broadcaster.transcriptChanged(session);
        broadcaster.summaryChanged(session);
      });
      return { added: await announced(node, importing) };
    },
    async delete(request) {
      const { user, sessionId } = readCall(node, { user: Id, sessionId: Id }, request);
      await announced(node, actions.delete(user, sessionId));
    },
    async deleteUser(given) {
      await eraseUser(node, readCall(node, { user: Id }, { user: given }).user);
    },
  };
}

/** Throws `closed`, or `invalid` naming the field. */
export function readCall<Entries extends v.ObjectEntries>(
  { context }: HostNode,
  entries: Entries,
  request: unknown,
): ReturnType<typeof readParams<Entries>> {
  if (context.signal.aborted) throw new ThroughlineError('closed', 'The Host is closed.');
  return readParams(entries, request);
}

/** Waits until the other nodes have been told too, since a serverless function is frozen next. */
export async function announced<T>({ hints }: HostNode, change: Promise<T>): Promise<T> {
  const result = await change;
  // The change is stored. A failure to tell of it is logged, and the other nodes notice the gap.
  await hints.flush().catch(ignore);
  return result;
}

function isWhole({ limit, cursor }: Partial<Paged>): boolean {
  if (limit === undefined && cursor !== undefined) {
    throw new ThroughlineError('invalid', 'A `cursor` needs a `limit`.');
  }
  return limit === undefined;
}
