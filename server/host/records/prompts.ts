// Every prompt ever accepted: the queue, and the memory that deduplicates. A prompt is `queued`,
// then `taken` by a node, which is too late to withdraw it, then `begun`, which is committed before
// the agent sees it and never runs again, then `done`.

import { createHash } from 'node:crypto';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import type {
  HostRow,
  Prompt,
  PromptFile,
  Replacement,
  TextPart,
} from '../../../src/shared/model.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import { sizeOfFile } from './files.ts';
import { toKey } from './rows.ts';
import type { SessionKey } from './sessions.ts';

export interface HostPrompt extends Prompt {
  readonly parts: readonly (TextPart | PromptFile)[];
  readonly sender?: HostRow['sender'];
}

export interface UnfinishedPrompt extends HostPrompt {
  readonly begun: boolean;
  readonly stopped: boolean;
  /** The row that shows it, if it has one yet. */
  readonly rowId?: string;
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

/** The session must be locked. */
export async function acceptPrompt(
  tx: SqlTransaction,
  { num, owner }: SessionKey,
  { id, ...body }: HostPrompt,
  limit: number,
): Promise<void> {
  const { sql } = tx;
  const texts = body.parts.flatMap((part) => (part.type === 'text' ? part.text : []));
  const files = body.parts.filter((part) => part.type === 'file');
  if (files.length > LIMITS.promptFiles) {
    throw new ThroughlineError('limit', `A prompt has at most ${LIMITS.promptFiles} files.`);
  }
  if (texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0) > LIMITS.promptBytes) {
    throw new ThroughlineError('limit', `A prompt holds at most ${LIMITS.promptBytes} bytes.`);
  }
  if (files.length === 0 && texts.every((text) => !text.trim())) {
    throw new ThroughlineError('rejected', 'The prompt is empty.');
  }
  const content = [...texts, ...files.map((file) => [file.id])];
  const digest = createHash('sha256').update(JSON.stringify(content)).digest('hex');
  const [earlier] = await sql<PromptRecord>`
    SELECT digest, withdrawn FROM prompts WHERE session = ${num} AND id = ${id}`;
  if (earlier?.withdrawn) throw new ThroughlineError('rejected', 'That prompt was withdrawn.');
  if (earlier?.digest === digest) return;
  if (earlier) throw new ThroughlineError('rejected', 'That prompt id was used for other text.');

  const [count] = await sql<{ n: number }>`
    SELECT count(*) AS n FROM prompts WHERE owner = ${owner} AND state <> 'done'`;
  if ((count?.n ?? 0) >= limit) {
    throw new ThroughlineError('limit', `At most ${limit} prompts can wait.`);
  }
  for (const { ref, size, name } of files) {
    if ((await sizeOfFile(tx, num, ref as string)) !== size) {
      throw new ThroughlineError('rejected', `${name} is not of the size that was uploaded.`);
    }
  }
  if (body.replaces) await makeWayFor(tx, num, body.replaces);
  await sql`
    INSERT INTO prompts (session, owner, id, digest, state, body)
    ${[[num, owner, id, digest, 'queued', JSON.stringify(body)]]}`;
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
): Promise<UnfinishedPrompt | undefined> {
  const [next] = await sql<PromptRecord>`
    SELECT * FROM prompts WHERE session = ${session} AND state <> 'done'
    ORDER BY seq LIMIT 1`;
  if (!next) return undefined;
  const { id, state, stopped, row_id, body } = next;
  const progress = { begun: state === 'begun', stopped: stopped === 1, rowId: row_id ?? undefined };
  return { ...JSON.parse(body), id, ...progress };
}

/** Marks the running turn for its node to stop, unless its prompt lies above `seen`. */
export async function requestStop(
  { sql }: SqlTransaction,
  session: number,
  seen: string | undefined,
): Promise<void> {
  const [turn] = await sql<{ seq: number; key: number }>`
    SELECT seq, key FROM prompts p JOIN rows r ON r.session = p.session AND r.id = row_id
    WHERE p.session = ${session} AND state <> 'done'`;
  if (turn && (seen === undefined || toKey(turn.key) <= seen)) {
    await sql`UPDATE prompts SET stopped = 1 WHERE seq = ${turn.seq}`;
  }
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
  const waiting = await sql`
    SELECT 1 FROM prompts WHERE session = ${session} AND state <> 'done' AND row_id IS NULL LIMIT 1`;
  if (waiting.length > 0 || toKey(newest?.key ?? 0) > seen) {
    throw new ThroughlineError(
      'rejected',
      'The conversation has gone on, so nothing was replaced.',
    );
  }
  await requestStop(tx, session, undefined);
}
