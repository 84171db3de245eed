// Every prompt ever accepted: the queue, and the memory that deduplicates. A prompt is `queued`,
// then `begun`, which is committed before the agent sees it and never runs again, then `done`.

import { createHash } from 'node:crypto';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import type { HostRow, Prompt, TextPart } from '../../../src/shared/model.ts';
import type { Transaction } from '../../stores/store.ts';
import { toKey } from './rows.ts';
import type { SessionKey } from './sessions.ts';

export interface HostPrompt extends Prompt {
  readonly parts: readonly TextPart[];
  readonly sender?: HostRow['sender'];
}

export interface UnfinishedPrompt extends HostPrompt {
  readonly begun: boolean;
  readonly stopped: boolean;
  /** The row that shows it, if it has one yet. */
  readonly rowId?: string;
}

interface StoredPrompt {
  readonly id: string;
  readonly state: 'queued' | 'begun' | 'done';
  readonly stopped: number;
  readonly row_id: string | null;
  readonly body: string;
}

/** The session must be locked. */
export async function acceptPrompt(
  { sql }: Transaction,
  { num, owner }: SessionKey,
  { id, ...body }: HostPrompt,
  limit: number,
): Promise<void> {
  const texts = body.parts.map(({ text }) => text);
  if (texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0) > LIMITS.promptBytes) {
    throw new ThroughlineError('limit', `A prompt holds at most ${LIMITS.promptBytes} bytes.`);
  }
  if (texts.every((text) => !text.trim())) {
    throw new ThroughlineError('rejected', 'The prompt is empty.');
  }
  const digest = createHash('sha256').update(JSON.stringify(texts)).digest('hex');
  const [earlier] = await sql<{ digest: string }>`
    SELECT digest FROM prompts WHERE session = ${num} AND id = ${id}`;
  if (earlier?.digest === digest) return;
  if (earlier) throw new ThroughlineError('rejected', 'That prompt id was used for other text.');

  const [count] = await sql<{ n: number }>`
    SELECT count(*) AS n FROM prompts WHERE owner = ${owner} AND state <> 'done'`;
  if ((count?.n ?? 0) >= limit) {
    throw new ThroughlineError('limit', `At most ${limit} prompts can wait.`);
  }
  await sql`
    INSERT INTO prompts (session, owner, id, digest, state, body)
    VALUES ${[[num, owner, id, digest, 'queued', JSON.stringify(body)]]}`;
}

export async function deliveryOf(
  { sql }: Transaction,
  session: number,
  id: string,
): Promise<'queued' | 'stored' | undefined> {
  const [prompt] = await sql<StoredPrompt>`
    SELECT state, row_id FROM prompts WHERE session = ${session} AND id = ${id}`;
  if (!prompt) return undefined;
  return prompt.state === 'queued' && prompt.row_id === null ? 'queued' : 'stored';
}

export async function nextPrompt(
  { sql }: Transaction,
  session: number,
): Promise<UnfinishedPrompt | undefined> {
  const [next] = await sql<StoredPrompt>`
    SELECT * FROM prompts WHERE session = ${session} AND state <> 'done'
    ORDER BY seq LIMIT 1`;
  if (!next) return undefined;
  const { id, state, stopped, row_id, body } = next;
  const progress = { begun: state === 'begun', stopped: stopped === 1, rowId: row_id ?? undefined };
  return { ...JSON.parse(body), id, ...progress };
}

/** Marks the running turn for its node to stop, unless its prompt lies above `seen`. */
export async function requestStop(
  { sql }: Transaction,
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
