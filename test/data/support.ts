import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const said = (role, text, id = text.slice(0, 20)) => ({
  id,
  role,
  parts: [{ type: 'text', text }],
});

export const chat = (length, text = 'Message') =>
  Array.from({ length }, (_, n) => said(n % 2 ? 'assistant' : 'user', `${text} ${n}`, `m${n}`));

/** As text: every byte of a SQLite folder, or every row of every table in PostgreSQL. */
export async function storedIn({ folder, server, url }) {
  if (folder)
    return readdirSync(folder)
      .map((name) => readFileSync(join(folder, name), 'latin1'))
      .join();
  const { rows: tables } = await server.query(
    `SELECT tablename FROM pg_tables WHERE schemaname = 'throughline'`,
    url,
  );
  const all = tables.map(({ tablename }) => `SELECT t::text FROM throughline.${tablename} t`);
  const results = await server.query(`SET bytea_output = escape; ${all.join(' UNION ALL ')}`, url);
  return JSON.stringify(results[1].rows);
}
