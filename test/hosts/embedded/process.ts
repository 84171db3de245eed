// The process behind index.ts: the real Host and server, with controls over IPC.
import { acp } from '../../../server/agents/acp/index.ts';
import { hostOn } from '../../../server/host/host.ts';
import { openNode } from '../../../server/host/node.ts';
import { toSettings } from '../../../server/host/settings.ts';
import { Gate } from '../../../server/http/gate.ts';
import { startServer } from '../../../server/http/server.ts';
import { postgres, SINGLE_USER, sqlite } from '../../../server/index.ts';
import { controlsOf } from './controls.ts';
import { tapSockets } from './tap.ts';

const config = JSON.parse(process.argv[2]);
const { allowOrigins, token } = config;
const gate = token === undefined ? undefined : new Gate(token, allowOrigins);
const agent = acp(config.agent);
const authenticate = gate
  ? async (client) => (await gate.admits(client.request, client.token)) && SINGLE_USER
  : () => SINGLE_USER;
const store = config.postgres ? postgres(config.postgres) : sqlite(config.data);
const limits = { runningTurns: Infinity };
const node = await openNode(store, agent, toSettings({ ...config, agent, authenticate, limits }));
const backend = { ...hostOn(node), about: { kind: 'embedded', agent: config.agent.label } };
const controls = { ...tapSockets(node.sockets), ...controlsOf(node, SINGLE_USER) };

process.on('disconnect', () => process.exit());
process.on('message', (call) => void answer(call));

async function answer({ id, name, args }) {
  try {
    process.send({ id, result: await controls[name](...args) });
  } catch (error) {
    process.send({ id, error });
  }
}

const { url } = await startServer({ ...config, bind: '127.0.0.1', backend, gate });
const port = Number(new URL(url).port);
process.send({ id: 'ready', result: { port, controls: Object.keys(controls) } });
