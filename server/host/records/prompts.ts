// Every prompt ever accepted: the queue, and the memory that deduplicates. A prompt is `queued`,
// then `taken` by a node, which is too late to withdraw it, then `begun`, which is committed before
// the agent sees it and never runs again, then `done`. One that is done and `waiting` is queued again
// by its last answer, and until then the prompts behind it stay where they are. That is no state of
// its own, so that a node of an earlier release cannot take it for one that has yet to run.

import { createHash } from 'node:crypto';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import type {
  CustomPart,
  DataPart,
  FilePart,
  HostRow,
  Prompt,
  Replacement,
  TextPart,
} from '../../../src/shared/model.ts';
import { textsOf } from '../../../src/shared/prompts.ts';
import type { KnownState } from '../../../src/worker/connection/contract.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { Answered } from '../agent.ts';
import type { Limits } from '../settings.ts';
import { sizeOf } from '../size.ts';
import { sizeOfFile } from './files.ts';
import { readAnswers, stopWait } from './requests.ts';
import { toKey } from './rows.ts';
import { checkTextRoom, lackOfTextRoom, type SessionKey, type StoredSession } from './sessions.ts';

export interface HostPrompt extends Omit<Prompt, 'parts'> {
  readonly parts: readonly (TextPart | FilePart | DataPart | CustomPart)[];
  readonly sender?: HostRow['sender'];
}

export interface TakenPrompt extends Prompt, Pick<HostPrompt, 'sender'> {
  readonly stopped: boolean;
  /** The row that shows it, if it has one yet. */
  readonly rowId?: string;
  readonly answers?: readonly Answered[];
  /** Why the agent must not get it. */
  readonly refusal?: ThroughlineError;
}

/** What a session's queue has next, without its content. */
export interface NextPrompt extends Pick<PromptRecord, 'id' | 'state' | 'stopped' | 'row_id'> {
  readonly bytes: number;
  /** 1 if it must stay behind a turn that waits for its user. */
  readonly blocked: number;
}

interface PromptRecord {
  readonly id: string;
  readonly state: 'queued' | 'taken' | 'begun' | 'done';
  readonly digest: string;
  readonly withdrawn: number;
  readonly stopped: number;
  readonly row_id: string | null;
  readonly body: string;
}

/** Throws unless a Host may take this prompt from anyone, and returns the digest of its content. */
export function checkPrompt({ parts, data }: HostPrompt, limits: Limits): string {
  const texts = textsOf(parts);
  const files = parts.filter(isUploaded);
  const others = parts.filter((part) => part.type !== 'text' && !isUploaded(part));
  if (parts.filter(({ type }) => type === 'file').length > LIMITS.promptFiles) {
    throw new ThroughlineError('limit', `A prompt has at most ${LIMITS.promptFiles} files.`);
  }
  if (files.reduce((sum, { size = 0 }) => sum + size, 0) > limits.historyFileBytes) {
    const message = `A prompt's files may take ${limits.historyFileBytes} bytes (limits.historyFileBytes).`;
    throw new ThroughlineError('limit', message);
  }
  if (new Set(files.map(({ ref }) => ref)).size < files.length) {
    throw new ThroughlineError('rejected', 'The prompt has the same file twice.');
  }
  const textBytes = texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0);
  if (Math.max(textBytes, sizeOf(JSON.stringify([others, data]))) > LIMITS.promptBytes) {
    throw new ThroughlineError('limit', `A prompt holds at most ${LIMITS.promptBytes} bytes.`);
  }
  const content = [...texts, ...files.map((file) => [file.id]), ...others];
  return createHash('sha256').update(JSON.stringify(content)).digest('hex');
}

export function isUploaded(part: HostPrompt['parts'][number]): part is FilePart {
  return part.type === 'file' && part.ref !== undefined;
}

/** Resolves whether it has ended a turn's wait. The session must be locked. */
export async function acceptPrompt(
  tx: SqlTransaction,
  { num, owner, updated_at }: StoredSession,
  { id, digest, ...content }: HostPrompt & { readonly digest: string },
  limits: Limits,
): Promise<boolean> {
  const { sql } = tx;
  const [earlier] = await sql<PromptRecord>`
    SELECT digest, withdrawn FROM prompts WHERE session = ${num} AND id = ${id}`;
  if (earlier?.withdrawn) throw new ThroughlineError('rejected', 'That prompt was withdrawn.');
  if (earlier?.digest === digest) return false;
  if (earlier) throw new ThroughlineError('rejected', 'That prompt id was used for other text.');

  const [pending] = await sql<{ n: number; bytes: number | null }>`
    SELECT count(*) AS n, CAST(sum(bytes) AS BIGINT) AS bytes FROM prompts
    WHERE owner = ${owner} AND state <> 'done'`;
  if ((pending?.n ?? 0) >= limits.pendingPrompts) {
    const message = `At most ${limits.pendingPrompts} prompts can wait (limits.pendingPrompts).`;
    throw new ThroughlineError('limit', message);
  }
  const body = JSON.stringify(content);
  const bytes = sizeOf(body);
  await checkTextRoom(tx, owner, (pending?.bytes ?? 0) + bytes, limits.textBytes);
  for (const { ref, size, name } of content.parts.filter(isUploaded)) {
    if ((await sizeOfFile(tx, num, ref as string)) !== size) {
      throw new ThroughlineError('rejected', `${name} is not of the size that was uploaded.`);
    }
  }
  if (content.replaces) await makeWayFor(tx, num, content.replaces);
  // A summary from this moment on stands for this prompt, when a deletion is checked against it.
  const now = Math.max(updated_at + 1, Date.now());
  await sql`UPDATE sessions SET updated_at = ${now} WHERE num = ${num}`;
  await sql`
    INSERT INTO prompts (session, owner, id, digest, state, bytes, accepted_at, body)
    ${[[num, owner, id, digest, 'queued', bytes, now, body]]}`;
  return stopWait(tx, num);
}

/** Refuses to delete a prompt that the user did not know of. */
export async function checkKnown(
  { sql }: SqlTransaction,
  session: number,
  known: KnownState,
): Promise<void> {
  const own = new Set(known.promptIds);
  const later = await sql<{ id: string }>`
    SELECT id FROM prompts
    WHERE session = ${session} AND accepted_at > ${known.updatedAt} AND withdrawn = 0
    LIMIT ${own.size + 1}`;
  if (later.some(({ id }) => !own.has(id))) {
    throw new ThroughlineError('rejected', 'The conversation has gone on since you last saw it.');
  }
}

export async function deliveryOf(
  { sql }: SqlTransaction,
  session: number,
  id: string,
): Promise<'queued' | 'stored' | undefined> {
  const [prompt] = await sql<PromptRecord>`
    SELECT state, row_id FROM prompts WHERE session = ${session} AND id = ${id} AND withdrawn = 0`;
  if (!prompt) return undefined;
  const waits = prompt.state === 'queued' || prompt.state === 'taken';
  return waits && prompt.row_id === null ? 'queued' : 'stored';
}

/** Whether the prompt will never run. Its id stays, so that a late repeat does not run either. */
export async function withdrawPrompt(
  { sql }: SqlTransaction,
  session: number,
  id: string,
): Promise<boolean> {
  const withdrawn = await sql`
    UPDATE prompts SET state = 'done', withdrawn = 1, body = NULL
    WHERE session = ${session} AND id = ${id} AND (state = 'queued' AND row_id IS NULL OR withdrawn = 1)
    RETURNING id`;
  return withdrawn.length > 0;
}

export async function nextPrompt(
  { sql }: SqlTransaction,
  session: number,
): Promise<NextPrompt | undefined> {
  const [next] = await sql<NextPrompt>`
    SELECT id, state, stopped, row_id, bytes,
      (SELECT count(*) FROM prompts WHERE session = ${session} AND waiting = 1) AS blocked
    FROM prompts WHERE session = ${session} AND state <> 'done'
    ORDER BY seq LIMIT 1`;
  return next;
}

/** From here on it cannot be withdrawn. */
export async function takePrompt(
  tx: SqlTransaction,
  { num, owner }: SessionKey,
  { id, stopped, row_id }: NextPrompt,
  limits: Limits,
): Promise<TakenPrompt> {
  const [taken] = await tx.sql<PromptRecord>`
    UPDATE prompts SET state = 'taken' WHERE session = ${num} AND id = ${id} RETURNING body`;
  const answers = row_id === null ? [] : await readAnswers(tx, num);
  return {
    ...JSON.parse(taken?.body ?? '{}'),
    id,
    stopped: stopped === 1,
    rowId: row_id ?? undefined,
    answers: answers.length > 0 ? answers : undefined,
    // The replies to the prompts before it may have used up the room that it was accepted into.
    refusal: await lackOfTextRoom(tx, owner, 0, limits.textBytes),
  };
}

/**
 * Stops the turn that runs or waits, unless its prompt lies above `seen`. Resolves whether it was
 * waiting, and so has no node yet to end it.
 */
export async function requestStop(
  tx: SqlTransaction,
  session: number,
  seen: string | undefined,
): Promise<boolean> {
  const [turn] = await tx.sql<{ seq: number; key: number }>`
    SELECT seq, key FROM (
      SELECT seq, row_id FROM prompts WHERE session = ${session} AND state <> 'done'
      UNION ALL SELECT seq, row_id FROM prompts WHERE session = ${session} AND waiting = 1
    ) p CROSS JOIN rows r WHERE r.session = ${session} AND r.id = row_id`;
  if (!turn || (seen !== undefined && toKey(turn.key) > seen)) return false;
  await tx.sql`UPDATE prompts SET stopped = 1 WHERE seq = ${turn.seq}`;
  return stopWait(tx, session);
}

/** Refuses to drop what the user has not seen, and stops the turn that is about to be dropped. */
async function makeWayFor(
  tx: SqlTransaction,
  session: number,
  { rowId, seen }: Replacement,
): Promise<void> {
  const { sql } = tx;
  const [row] = await sql<{ body: string }>`
    SELECT body FROM rows WHERE session = ${session} AND id = ${rowId} AND body IS NOT NULL`;
  if (!row || (JSON.parse(row.body) as HostRow).role !== 'user') {
    throw new ThroughlineError('rejected', 'The prompt that this one replaces is no longer there.');
  }
  const [newest] = await sql<{ key: number }>`
    SELECT key FROM rows WHERE session = ${session} AND body IS NOT NULL ORDER BY key DESC LIMIT 1`;
  if (toKey(newest?.key ?? 0) > seen) {
    throw new ThroughlineError(
      'rejected',
      'The conversation has gone on, so nothing was replaced.',
    );
  }
  const queued = await sql`
    SELECT 1 FROM prompts WHERE session = ${session} AND state <> 'done' AND row_id IS NULL LIMIT 1`;
  if (queued.length > 0) {
    throw new ThroughlineError('rejected', 'Another prompt is queued, so nothing was replaced.');
  }
  await sql`UPDATE prompts SET stopped = 1 WHERE session = ${session} AND state <> 'done'`;
}
