#!/usr/bin/env node
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { toInfo } from '../src/shared/errors.ts';
import { Gate } from './http/gate.ts';
import { startServer, type Backend } from './http/server.ts';
import { HELP, readOptions, type Options } from './options.ts';

/** Each kind is loaded only when used, so that `--help` and a proxy need no SQLite binary. */
async function openBackend({
  host,
  bind,
  allowOrigins,
}: Options): Promise<[Backend, description: string]> {
  if (host.kind === 'embedded') {
    const { acp } = await import('./agents/acp/index.ts');
    const { createHost, SINGLE_USER, sqlite } = await import('./index.ts');
    const gate = host.token === undefined ? undefined : new Gate(host.token, allowOrigins);
    const embedded = await createHost({
      agent: acp(host.agent),
      store: sqlite(host.data),
      allowOrigins,
      authenticate: gate
        ? async ({ request, token }) =>
            (await gate.admits(request, token)) ? SINGLE_USER : undefined
        : SINGLE_USER,
    });
    const about = { kind: 'embedded', agent: host.agent.label };
    return [
      { ...embedded, about, close: () => embedded.close({ drainMs: 0 }) },
      `Agent: ${host.agent.label}. Data: ${host.data}`,
    ];
  }
  const { checkUpstream } = await import('./upstream.ts');
  const { proxyTo } = await import('./http/proxy.ts');
  const description = await checkUpstream(host, bind);
  return [proxyTo(host.kind, host.url), `Host: ${description}`];
}

async function main(): Promise<void> {
  const options = readOptions(process.argv.slice(2), process.env);
  if (options === 'help') return console.log(HELP);
  if (options === 'version') {
    return console.log(createRequire(import.meta.url)('throughline/package.json').version);
  }
  const [backend, description] = await openBackend(options);
  const appFolder = fileURLToPath(new URL('../app', import.meta.url));
  const server = await startServer({ ...options, appFolder, backend });
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => void server.close().finally(() => process.exit(0)));
  }
  console.log(`Throughline is at ${server.url}\n${description}`);
}

try {
  await main();
} catch (error) {
  console.error(`throughline: ${toInfo(error).message.replace(/\s+/g, ' ')}`);
  process.exit(1);
}
