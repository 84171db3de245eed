// One node of the cluster: the library as a developer uses it, with the app served beside it.
import { createServer } from 'node:http';
import { appHandler } from '../../server/http/app.ts';
import { createHost, postgres } from '../../server/index.ts';
import { listen } from '../support/ports.ts';
import { clusterAgent } from './agent.ts';

const { name, port, database, listenUrl, log, leaseMs, appFolder } = JSON.parse(process.argv[2]);
const app = appHandler(appFolder, 'embedded');
const server = createServer(app);

const host = await createHost({
  store: postgres(database, { listenUrl }),
  agent: clusterAgent(log, name),
  authenticate: ({ token }) => token ?? 'visitor',
  leaseMs,
  onError: (error, what) => process.send({ error: `${what}: ${error.message}` }),
});
host.attach(server);
process.on('message', () => void host.close({ drainMs: 300 }).then(() => process.exit()));
process.on('disconnect', () => process.exit());
process.send({ port: await listen(server, port) });
