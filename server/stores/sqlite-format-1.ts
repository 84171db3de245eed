import { SINGLE_USER } from './schema.ts';

const TABLES = ['appends', 'prompts', 'rows', 'deleted_sessions', 'sessions'];

/** Statements that turn a format 1 database into the tables that `create` makes. */
export function fromFormat1(create: string): string {
  return `
    ${TABLES.map((name) => `ALTER TABLE ${name} RENAME TO old_${name};`).join('\n')}
    ${create}
    INSERT INTO sessions (owner, id, title, named, blank, updated_at, memory, last_key)
      SELECT '${SINGLE_USER}', id, title, title IS NOT NULL, blank, updated_at, agent_session,
        (SELECT coalesce(max(seq), 0) FROM old_rows WHERE session = old_sessions.id)
      FROM old_sessions;
    INSERT INTO sessions (owner, id, deleted, updated_at)
      SELECT '${SINGLE_USER}', id, 1, 0 FROM old_deleted_sessions;
    INSERT INTO rows (session, key, id, rev, version, streaming, bytes, body)
      SELECT num, seq, r.id, 0, version, streaming, octet_length(body), body
      FROM old_rows r JOIN sessions s ON s.id = r.session;
    INSERT INTO pieces (session, rev, row_id, version, edits)
      SELECT num, a.seq - (SELECT max(seq) FROM old_appends), r.id,
        r.version + row_number() OVER (PARTITION BY r.id ORDER BY a.seq),
        '[{"path":["parts",0,"text"],"add":' || a.text || '}]'
      FROM old_appends a JOIN old_rows r ON r.id = a.row JOIN sessions s ON s.id = r.session;
    INSERT INTO prompts (seq, session, owner, id, digest, state, row_id, body)
      SELECT p.seq, num, owner, p.id, digest, iif(state = 'shown', 'queued', state),
        iif(state = 'shown', (SELECT id FROM old_rows
          WHERE session = p.session AND body ->> 'promptId' = p.id), NULL),
        p.body
      FROM old_prompts p JOIN sessions s ON s.id = p.session;
    ${TABLES.map((name) => `DROP TABLE old_${name};`).join('\n')}
  `;
}
