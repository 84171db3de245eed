// Cost must follow output: ten times as much may cost at most twelve times as much.
import { interleave } from '../rig/rounds.ts';
import { atMost } from '../targets.ts';
import { counting } from './counts.ts';
import { connect, turn, withServers } from './rig.ts';

const JOBS = [
  ['a 2 MB reply', 'longReply', 2_000_000],
  ['200 KB of growing tool output', 'growingOutput', 200_000],
];

const FIGURES = { cpuMs: ['CPU', 'ms'], sent: ['to the client', 'KB'], stored: ['to disk', 'KB'] };

export async function growth(postgres, { quick, verbose }) {
  const lines = [];
  for (const store of ['postgres', 'sqlite']) {
    for (const [what, work, bytes] of JOBS) {
      const sizes = { whole: bytes, tenth: bytes / 10 };
      const result = await withServers(postgres, { store }, async (rig) => {
        const client = await connect(rig.server, 'user');
        const run = (size, round) => measure(rig, client, size + round, `${work} ${sizes[size]}`);
        // Compiling would otherwise be charged to the small job, and flatter the ratio.
        await run('whole', 'warm-up');
        return interleave(Object.keys(sizes), { rounds: quick ? 1 : 5, verbose }, run);
      });
      for (const [figure, [name, unit]] of Object.entries(FIGURES)) {
        const { whole, tenth } = result[figure];
        const label = `${what}, ${name}: ${store}`;
        lines.push({ label, unit, value: whole, ...atMost(12, 'a tenth', whole, tenth) });
      }
    }
  }
  return lines;
}

async function measure({ server, sql }, client, session, prompt) {
  await client.open(session);
  const [before, bytesBefore] = [await server.usage(), client.bytes];
  const work = () => turn(client, session, prompt);
  const counts = await (sql ? counting(sql, work) : work());
  const after = await server.usage();
  const sent = client.bytes - bytesBefore;
  // SQLite writes from the Host's own process, which also writes to the socket.
  const stored = counts?.logBytes ?? after.written - before.written - sent;
  return { cpuMs: after.cpuMs - before.cpuMs, sent: sent / 1000, stored: stored / 1000 };
}
