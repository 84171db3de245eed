// Three nodes on one PostgreSQL database, behind a proxy that picks one at random for each
// connection. It is a `RealHost`, as in test/hosts/real-host.ts.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startNeighbour, startPooler } from '../data/pooler.ts';
import { startPostgres } from '../server/postgres.ts';
import { Random } from '../sim/random.ts';
import { bundled } from '../support/bundled.ts';
import { freePort } from '../support/ports.ts';
import { startBalancer } from './balancer.ts';
import { briefly, readRows, textOf } from './client.ts';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export const nodeScript = () => bundled(path('node.ts'));

class Node {
  port;
  /** What the Host has reported to `onError`, and any exit that nobody asked for. */
  errors = [];
  crashes = [];
  #child;
  #closing;
  #script;
  #config;

  constructor(script, config) {
    this.name = config.name;
    this.#script = script;
    this.#config = config;
  }

  async start() {
    this.port ??= await freePort();
    const config = JSON.stringify({ ...this.#config, port: this.port });
    const child = (this.#child = fork(this.#script, [config], { execArgv: [] }));
    await new Promise((resolve, reject) => {
      child.on('message', ({ port, error }) => (port ? resolve(port) : this.errors.push(error)));
      child.on('exit', (code, signal) => {
        const problem = `Node ${this.name} exited with ${code ?? signal}.`;
        if (signal !== 'SIGKILL' && !(code === 0 && child === this.#closing))
          this.crashes.push(problem);
        reject(new Error(problem));
      });
    });
  }

  freeze = () => this.#child.kill('SIGSTOP');
  resume = () => this.#child.kill('SIGCONT');

  /** As a deploy ends it. */
  async close() {
    (this.#closing = this.#child).send('close');
    await once(this.#child, 'exit');
  }

  async kill() {
    if (this.#child?.kill('SIGKILL')) await once(this.#child, 'exit');
  }
}

/** If `pooled`, the nodes share PgBouncer with another app, which is `cluster.neighbour`. */
export async function start({ leaseMs = 5000, seed = 1, script, pooled = false } = {}) {
  const scratch = await mkdtemp(join(tmpdir(), 'throughline-cluster-'));
  const log = join(scratch, 'turns.jsonl');
  await writeFile(log, '');
  const server = await startPostgres();
  const database = await server.createDatabase();
  const pooler = pooled ? await startPooler(server) : undefined;
  const neighbour = pooler && (await startNeighbour(pooler.urlOf(database)));
  const urls = { database: pooler?.urlOf(database) ?? database, listenUrl: database };
  const config = { ...urls, log, leaseMs, appFolder: path('../../dist/app') };
  script ??= await nodeScript();
  const nodes = ['a', 'b', 'c'].map((name) => new Node(script, { ...config, name }));
  const random = new Random(seed);
  const balancer = await startBalancer(() => random.pick(nodes).port);
  const { url } = balancer;

  const cluster = {
    url,
    nodes,
    database,
    neighbour,
    restartDatabase: () => server.restart(),
    /** Each turn that an agent was given, in order, as `{ node, session, text }`. */
    async turns() {
      const lines = (await readFile(log, 'utf8')).split('\n');
      return lines.slice(0, -1).map((line) => JSON.parse(line));
    },
    runs: async (text) => (await cluster.turns()).filter((turn) => turn.text === text).length,
    seed: (sessionId, count) =>
      briefly(url, undefined, (connection) => connection.call('seed', { sessionId, count })),
    deleteSession: (session) =>
      briefly(url, undefined, (connection) => connection.call('delete', { session })),
    async transcript(id) {
      const rows = await readRows(url, undefined, id);
      return rows
        .filter(({ parts }) => parts.some(({ type }) => type === 'text'))
        .map((row) => ({ role: row.role, text: textOf(row) }));
    },
    kill: () => Promise.all(nodes.map((node) => node.kill())),
    restart: () => Promise.all(nodes.map((node) => node.start())),
    async stop() {
      await cluster.kill();
      await balancer.close();
      await neighbour?.stop();
      await pooler?.stop();
      await server.stop();
      await rm(scratch, { recursive: true });
    },
  };
  // All at once, so that they also race to make the tables.
  await cluster.restart().catch(async (error) => {
    await cluster.stop();
    throw error;
  });
  return cluster;
}
