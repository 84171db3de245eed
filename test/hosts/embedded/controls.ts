// Changes a Host's data in ways that no client can.
import { randomUUID } from 'node:crypto';
import { commit } from '../../../server/host/records/commit.ts';
import { readTranscript } from '../../../server/host/records/rows.ts';
import { lockSession } from '../../../server/host/records/sessions.ts';
import { batches } from '../../../server/stores/store.ts';

const say = (text) => [{ type: 'text', text }];
const newRow = (content) => ({ id: randomUUID(), version: 1, time: Date.now(), ...content });

export function controlsOf({ context: { db, limits }, actions, broadcaster, scheduler }, user) {
  const { runningTurns } = limits;
  const rows = (id) => actions.read(user, id, (tx, { num }) => readTranscript(tx, num));

  /** Writes under the lease of whoever holds the session, or under one that lasts for this commit. */
  async function write(id, changes) {
    const [session, progress] = await db.write(async (tx) => {
      const stored = await lockSession(tx, user, id);
      const { num } = stored;
      await tx.sql`UPDATE sessions SET lease = 'test' WHERE num = ${num}`;
      const change = { session: stored, lease: 'test', touch: true, ...(await changes(tx, num)) };
      const results = await commit(tx, [change]);
      await tx.sql`UPDATE sessions SET lease = ${stored.lease} WHERE num = ${num}`;
      return [stored, results.get(num)];
    });
    broadcaster.transcriptChanged(session, progress);
    broadcaster.summaryChanged(session);
    await broadcaster.caughtUp();
  }

  async function addRow(id, content) {
    const row = newRow(content);
    await write(id, () => ({ rows: [row] }));
    return row.id;
  }

  return {
    rows,
    addRow,
    list: () => actions.list(user),
    createSession: async (request = {}) => (await actions.create(user, request)).id,
    async createSessions(count) {
      const ids = Array.from({ length: count }, () => randomUUID());
      const created = await db.write(async ({ sql }) => {
        const all = [];
        for (const batch of batches(ids.map((id) => [user, id, Date.now()]))) {
          all.push(
            ...(await sql`INSERT INTO sessions (owner, id, updated_at) ${batch} RETURNING *`),
          );
        }
        return all;
      });
      for (const session of created) broadcaster.summaryChanged(session);
      await broadcaster.caughtUp();
      return ids;
    },
    deleteSession: (id) => actions.delete(user, id),
    send: async (id, text, { from } = {}) => ({
      delivery: await actions.send(user, id, { id: randomUUID(), parts: say(text) }, from),
    }),
    seed: (id, count, { text = 'Row', chars = 0 } = {}) =>
      write(id, async ({ sql }, num) => {
        const [{ n }] = await sql`
          SELECT count(*) AS n FROM rows WHERE session = ${num} AND body IS NOT NULL`;
        const textOf = (i) => `${text} ${n + i + 1}`.padEnd(chars, ' lorem ipsum');
        const row = (_, i) => newRow({ role: 'agent', parts: say(textOf(i)) });
        return { rows: Array.from({ length: count }, row) };
      }),
    async seedSiblingPrompt(id, text, from) {
      const title = await actions.read(user, from, (_, stored) => JSON.parse(stored.title));
      const sender = { sessionId: from, name: title ?? 'Another session' };
      return addRow(id, { role: 'user', parts: say(text), sender });
    },
    editRow: (id, rowId, text) =>
      write(id, async (tx, num) => {
        const found = (await readTranscript(tx, num)).filter((row) => row.id === rowId);
        const edit = ({ key: _key, ...row }) => ({
          ...row,
          version: row.version + 1,
          parts: say(text),
        });
        return { rows: found.map(edit) };
      }),
    deleteRow: (id, rowId) => write(id, () => ({ removed: [rowId] })),
    queued: (id) =>
      actions.read(user, id, async ({ sql }, { num }) => {
        const queued = await sql`
          SELECT body FROM prompts WHERE session = ${num} AND row_id IS NULL AND state = 'queued'
          ORDER BY seq`;
        return queued.map(({ body }) => JSON.parse(body).parts[0].text);
      }),
    stopTurn: (id) => actions.stop(user, id, undefined),
    holdTurns: () => void (limits.runningTurns = 0),
    async releaseTurns() {
      limits.runningTurns = runningTurns;
      const waiting = await db.read(
        ({ sql }) => sql`
          SELECT * FROM sessions WHERE num IN (SELECT session FROM prompts WHERE state <> 'done')`,
      );
      await Promise.all(waiting.map((session) => scheduler.run(session)));
      await broadcaster.caughtUp();
    },
  };
}
