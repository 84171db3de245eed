// Writes what a release leaves in both stores when it is killed, for formats.test.ts to open:
//   npx tsx test/data/write-fixtures.ts <format> [<checkout of that release>]
import '../support/node-globals.ts';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Libsql from 'libsql';
import { startPostgres } from '../server/postgres.ts';
import { listen } from '../support/ports.ts';
import { agent, PROMPTS } from './fixture-story.ts';

const [format, checkout = '.'] = process.argv.slice(2);
const { createHost, postgres, sqlite } = await import(resolve(checkout, 'server/index.ts'));
const { embedded } = await import(resolve(checkout, 'src/worker/hosts/embedded/index.ts'));
const fixture = (ending) => join(import.meta.dirname, `../fixtures/host-${format}${ending}`);

async function fill(store) {
  const host = await createHost({ store, agent, authenticate: ({ token }) => token });
  const server = createServer();
  host.attach(server);
  const url = `http://127.0.0.1:${await listen(server)}/host`;
  const { signal } = new AbortController();
  for (const { user, session: id, id: promptId, text, file } of PROMPTS) {
    const adapter = embedded({ url, credentials: async () => user });
    const connection = await adapter.connect({ list() {}, closed() {} }, signal);
    await connection.create({ id, options: { model: 'small' } });
    const parts = [{ type: 'text', text }];
    if (file) {
      const part = {
        type: 'file',
        id: 'f',
        name: 'a.txt',
        mediaType: 'text/plain',
        size: file.length,
      };
      const ref = await connection.upload({ id }, part, new Blob([file]), {
        signal,
        progress() {},
      });
      parts.push({ ...part, ref });
    }
    await connection.send({ id }, { id: promptId, parts });
    await sleep(1000);
    if (id === 'deleted') await connection.delete({ id });
    if (file) await connection.rename({ id }, 'Renamed 世界');
  }
}

const folder = mkdtempSync(join(tmpdir(), 'throughline-fixture-'));
await fill(sqlite(folder));
rmSync(fixture('-library.db'), { force: true });
new Libsql(join(folder, 'host.db')).exec(`VACUUM INTO '${fixture('-library.db')}'`);
rmSync(folder, { recursive: true });

const server = await startPostgres();
await fill(postgres(server.url));
const dump = execFileSync('pg_dump', ['--inserts', '--no-owner', '-n', 'throughline', server.url]);
// Lines that begin with a backslash are for psql.
writeFileSync(
  fixture('.sql'),
  String(dump)
    .replaceAll(/^(--|\\).*\n/gm, '')
    .replaceAll(/\n+/g, '\n'),
);
await server.stop();
process.exit();
