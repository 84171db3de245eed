import { ThroughlineError } from '../../src/shared/errors.ts';
import { LIMITS } from '../../src/shared/limits.ts';
import type { SessionSummary } from '../../src/worker/connection/contract.ts';
import type { Database } from './database.ts';
import type { Feed } from './feed.ts';

const TITLE_CHARS = 60;

interface StoredSession {
  readonly id: string;
  readonly title: string | null;
  readonly blank: number;
  readonly updated_at: number;
  readonly agent_session: string | null;
}

/** The session list. `running` and `needsAnswer` end with the process, so they are not stored. */
export class Sessions {
  readonly #db: Database;
  readonly #feed: Feed;
  readonly #flags = { running: new Set<string>(), needsAnswer: new Set<string>() };

  constructor(db: Database, feed: Feed) {
    this.#db = db;
    this.#feed = feed;
  }

  list(): SessionSummary[] {
    return this.#db.all<StoredSession>('SELECT * FROM sessions').map((row) => this.#summary(row));
  }

  /** Throws `gone` for a session that does not exist. */
  get(id: string): SessionSummary {
    const stored = this.#find(id);
    if (!stored) throw new ThroughlineError('gone', `There is no session ${id}.`);
    return this.#summary(stored);
  }

  create(id: string, title: string | undefined): SessionSummary {
    // A repeated create must not bring a deleted session back, where its prompts would run again.
    const known = this.#find(id) ?? this.#db.get('SELECT 1 FROM deleted_sessions WHERE id = ?', id);
    if (known) return this.get(id);
    const count = this.#db.get<{ n: number }>('SELECT count(*) AS n FROM sessions')?.n ?? 0;
    if (count >= LIMITS.sessions) {
      throw new ThroughlineError('limit', `The Host holds at most ${LIMITS.sessions} sessions.`);
    }
    this.#db.run(
      'INSERT INTO sessions (id, title, blank, updated_at) VALUES (?, ?, 1, ?)',
      id,
      title ? JSON.stringify(title) : null,
      Date.now(),
    );
    this.#announce(id);
    return this.get(id);
  }

  delete(id: string): void {
    this.#db.transaction(() => {
      this.#db.run('DELETE FROM sessions WHERE id = ?', id);
      this.#db.run('INSERT INTO deleted_sessions VALUES (?)', id);
      this.#feed.session(id, { type: 'gone' });
      this.#feed.list({ type: 'deleted', id });
    });
  }

  /** Something happened in it. An untitled session takes its title from `prompt`. */
  touch(id: string, prompt?: string): void {
    this.#db.run(
      'UPDATE sessions SET blank = 0, updated_at = ?, title = coalesce(title, ?) WHERE id = ?',
      Date.now(),
      prompt ? JSON.stringify(toTitle(prompt)) : null,
      id,
    );
    this.#announce(id);
  }

  flag(id: string, name: 'running' | 'needsAnswer', on: boolean): void {
    const ids = this.#flags[name];
    if (ids.has(id) === on) return;
    if (on) ids.add(id);
    else ids.delete(id);
    this.#announce(id);
  }

  /** The id by which the agent knows this session. */
  agentSession(id: string): string | undefined {
    return fromJson(this.#find(id)?.agent_session);
  }

  setAgentSession(id: string, agentId: string): void {
    this.#db.run('UPDATE sessions SET agent_session = ? WHERE id = ?', JSON.stringify(agentId), id);
  }

  #find(id: string): StoredSession | undefined {
    return this.#db.get('SELECT * FROM sessions WHERE id = ?', id);
  }

  #announce(id: string): void {
    const stored = this.#find(id);
    if (stored) this.#feed.list({ type: 'added', summary: this.#summary(stored) });
  }

  #summary({ id, title, blank, updated_at }: StoredSession): SessionSummary {
    return {
      id,
      title: fromJson(title),
      blank: blank === 1,
      running: this.#flags.running.has(id),
      needsAnswer: this.#flags.needsAnswer.has(id),
      updatedAt: updated_at,
    };
  }
}

function fromJson(stored: string | null | undefined): string | undefined {
  return stored ? JSON.parse(stored) : undefined;
}

function toTitle(prompt: string): string {
  const [line = ''] = prompt
    .trimStart()
    .slice(0, 1000)
    .split(/[\r\n]/, 1);
  const characters = Array.from(new Intl.Segmenter().segment(line.trim()), (c) => c.segment);
  const cut = characters.length > TITLE_CHARS;
  return characters.slice(0, TITLE_CHARS).join('') + (cut ? '…' : '');
}
