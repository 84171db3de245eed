import { createHash } from 'node:crypto';
import { ThroughlineError } from '../../src/shared/errors.ts';
import { LIMITS } from '../../src/shared/limits.ts';
import type { HostRow, TextPart } from '../../src/shared/model.ts';
import type { Database } from './database.ts';

/**
 * `queued` has no row yet. `shown` has one, but the agent has not seen it, so after a crash it
 * still runs. `begun` is committed before the agent sees it, and never runs again.
 */
type State = 'queued' | 'shown' | 'begun' | 'done';

export interface HostPrompt {
  readonly id: string;
  readonly parts: readonly TextPart[];
  readonly sender?: HostRow['sender'];
}

/** Every prompt ever accepted: the queue, and the memory that deduplicates. */
export class Prompts {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  accept(session: string, prompt: HostPrompt): void {
    const texts = prompt.parts.map(({ text }) => text);
    if (texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0) > LIMITS.promptBytes) {
      throw new ThroughlineError('limit', `A prompt holds at most ${LIMITS.promptBytes} bytes.`);
    }
    if (texts.every((text) => !text.trim())) {
      throw new ThroughlineError('rejected', 'The prompt is empty.');
    }
    const digest = createHash('sha256').update(JSON.stringify(texts)).digest('hex');
    const earlier = this.#find(session, prompt.id);
    if (earlier?.digest === digest) return;
    if (earlier) throw new ThroughlineError('rejected', 'That prompt id was used for other text.');

    const sql = "SELECT count(*) AS n FROM prompts WHERE state <> 'done'";
    if ((this.#db.get<{ n: number }>(sql)?.n ?? 0) >= LIMITS.pendingPrompts) {
      throw new ThroughlineError('limit', `At most ${LIMITS.pendingPrompts} prompts can wait.`);
    }
    this.#db.run(
      "INSERT INTO prompts (session, id, digest, state, body) VALUES (?, ?, ?, 'queued', ?)",
      session,
      prompt.id,
      digest,
      JSON.stringify({ parts: prompt.parts, sender: prompt.sender }),
    );
  }

  delivery(session: string, id: string): 'queued' | 'stored' | undefined {
    const state = this.#find(session, id)?.state;
    return state && (state === 'queued' ? state : 'stored');
  }

  /** A session's oldest prompt that is not done. */
  next(session: string): (HostPrompt & { readonly state: State }) | undefined {
    const stored = this.#db.get<{ id: string; state: State; body: string }>(
      `SELECT id, state, body FROM prompts WHERE session = ? AND state <> 'done'
       ORDER BY seq LIMIT 1`,
      session,
    );
    return stored && { id: stored.id, state: stored.state, ...JSON.parse(stored.body) };
  }

  sessionsWithWork(): string[] {
    return this.#db
      .all<{ session: string }>("SELECT DISTINCT session FROM prompts WHERE state <> 'done'")
      .map(({ session }) => session);
  }

  advance(session: string, id: string, state: State): void {
    // A finished prompt's text lives on in its row.
    const body = state === 'done' ? ', body = NULL' : '';
    const sql = `UPDATE prompts SET state = ?${body} WHERE session = ? AND id = ?`;
    this.#db.run(sql, state, session, id);
  }

  #find(session: string, id: string): { state: State; digest: string } | undefined {
    const sql = 'SELECT state, digest FROM prompts WHERE session = ? AND id = ?';
    return this.#db.get(sql, session, id);
  }
}
