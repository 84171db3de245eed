// An import may be larger than memory, and its last message may be the wrong one. So it is written
// to a hidden draft, which one transaction then makes the session, or the end of the session.

import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { hasCode, ThroughlineError } from '../../../src/shared/errors.ts';
import { checkMessage, type UIMessage } from '../../../src/shared/ui-messages/index.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { NodeContext } from '../context.ts';
import {
  createSession,
  gone,
  lockSession,
  toStored,
  type SessionKey,
  type StoredSession,
} from '../records/sessions.ts';
import { toTitle } from '../turns/turn.ts';
import { Draft } from './draft.ts';
import { asJson, timeOf, toImported } from './imported.ts';
import { eachMessage } from './messages.ts';

const MESSAGES_PER_TASK = 50;

export interface ImportRequest {
  readonly user: string;
  readonly sessionId: string;
  readonly title?: string;
  readonly updatedAt?: number;
  readonly messages: Iterable<unknown> | AsyncIterable<unknown>;
}

/** What the list will say of the session. */
interface Heading {
  /** From its first prompt. */
  title?: string;
  /** Of its latest message that has one. */
  time?: number;
}

/** `announce` is called if the session may have changed. Resolves how many messages were added. */
export async function importMessages(
  context: NodeContext,
  request: ImportRequest,
  announce: (session: SessionKey) => void,
): Promise<number> {
  const { user, sessionId, messages, updatedAt = Date.now() } = request;
  const [known] = await context.users.read(
    user,
    ({ sql }) => sql<StoredSession>`
      SELECT * FROM sessions WHERE owner = ${user} AND id = ${sessionId}`,
  );
  // Running an import again must not bring back what its user has deleted since.
  if (known?.deleted) throw gone(sessionId);
  let stored = known && eachMessage(context, known);
  const draft = new Draft(context, user, known);
  const heading: Heading = {};
  let [index, added, time] = [0, 0, updatedAt];
  let published: SessionKey | undefined;
  try {
    for await (const message of messages) {
      const name = `messages[${index++}]`;
      checkMessage(message, name);
      const own = timeOf(message);
      time = own ?? time;
      if (own) heading.time = Math.max(own, heading.time ?? 0);
      if (message.role === 'user') heading.title ||= titleOf(message);
      const { value: earlier } = stored ? await stored.next() : {};
      if (earlier) checkSame(earlier, message, name);
      else {
        stored = undefined;
        added++;
        if (draft.add(toImported(message, name, time))) await draft.flush();
      }
      // An array never yields, and the draft's write moves on only between tasks.
      if (index % MESSAGES_PER_TASK === 0) await setImmediate();
    }
    if (known && added === 0) return 0;
    await draft.written();
    await context.users.write(user, async (tx) => {
      published = await publish(tx, context, request, { draft, known, heading, added });
    });
    return added;
  } catch (error) {
    await draft.discard();
    throw error;
  } finally {
    if (published) announce(published);
  }
}

function checkSame(earlier: UIMessage, message: UIMessage, name: string): void {
  const [a, b] = asJson(name, () => JSON.parse(JSON.stringify([earlier, message])) as unknown[]);
  if (isDeepStrictEqual(a, b)) return;
  const reason = `${name} differs from the message that the session has in its place`;
  throw new ThroughlineError('rejected', `${reason}, so nothing was imported.`);
}

function titleOf({ parts }: UIMessage): string {
  return toTitle(parts.map((part) => (part.type === 'text' ? part.text : '')).join('\n'));
}

interface Finished {
  readonly draft: Draft;
  readonly known: StoredSession | undefined;
  readonly heading: Heading;
  readonly added: number;
}

async function publish(
  tx: SqlTransaction,
  { limits }: NodeContext,
  { user, sessionId: id, title, updatedAt }: ImportRequest,
  { draft, known, heading, added }: Finished,
): Promise<SessionKey> {
  const { sql } = tx;
  const existing = await lockSession(tx, user, id).catch((error) => {
    if (known || !hasCode(error, 'gone')) throw error;
  });
  const waiting = existing
    ? await sql`
        SELECT 1 FROM prompts WHERE session = ${existing.num} AND state <> 'done'
        UNION ALL SELECT 1 FROM requests WHERE session = ${existing.num} LIMIT 1`
    : [];
  if (existing?.num !== known?.num || existing?.rev !== known?.rev || waiting.length > 0) {
    throw new ThroughlineError('busy', `The session ${id} is in use, so nothing was imported.`);
  }
  const session = existing ?? (await createSession(tx, user, { id, title }, limits));
  const num = await (existing ? draft.moveInto(tx, session) : draft.replace(tx, session));
  const newest = Math.max(updatedAt ?? 0, heading.time ?? 0) || Date.now();
  const named = session.named || (title ? 1 : 0);
  const given = session.named ? null : toStored(title || undefined);
  await sql`
    UPDATE sessions SET named = ${named}, blank = ${added > 0 ? 0 : 1},
      title = ${given ?? session.title ?? toStored(heading.title || undefined)},
      updated_at = ${existing ? Math.max(newest, existing.updated_at + 1) : newest}
    WHERE num = ${num}`;
  return { num, owner: user, id };
}
