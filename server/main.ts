#!/usr/bin/env node
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { toInfo } from '../src/shared/errors.ts';
import { Gate } from './http/gate.ts';
import { startServer, type Backend } from './http/server.ts';
import { HELP, readOptions, type Embedded, type CommandOptions, type Upstream } from './options.ts';
import { keptToken } from './token.ts';

type Opened = [Backend, description: string];

// Each kind of Host is loaded only when used, so that `--help` and a proxy start at once.

async function embed(
  host: Embedded,
  { allowOrigins }: CommandOptions,
  gate?: Gate,
): Promise<Opened> {
  const { createHost, postgres, SINGLE_USER, sqlite } = await import('./index.ts');
  const { acp, checkAgent } = await import('./agents/acp/index.ts');
  const { label, scripted } = host.agent;
  if (!scripted) await checkAgent(host.agent);
  const embedded = await createHost({
    agent: acp(host.agent),
    store: host.postgres ? postgres(host.postgres) : sqlite(host.data),
    allowOrigins,
    // These share a server fairly between users, and here there is only one.
    limits: {
      runningTurns: Infinity,
      connections: Infinity,
      fileBytes: Infinity,
      textBytes: Infinity,
      historyFileBytes: Infinity,
      turnBytes: Infinity,
      replyBytes: Infinity,
    },
    // The server has checked the request's origin and name already.
    authenticate: async ({ request, token }) =>
      !gate || (await gate.admits(request, token)) ? SINGLE_USER : undefined,
  });
  const about = { kind: 'embedded', agent: label };
  return [
    { ...embedded, about, close: () => embedded.close({ drainMs: 0 }) },
    `Agent: ${label}. Data: ${host.postgres ? 'PostgreSQL' : host.data}`,
  ];
}

async function proxy(host: Upstream): Promise<Opened> {
  const { checkUpstream } = await import('./upstream.ts');
  const { proxyTo } = await import('./http/proxy.ts');
  const description = await checkUpstream(host);
  return [proxyTo(host.kind, host.url), `Host: ${description}`];
}

async function serve(options: CommandOptions): Promise<void> {
  const { host, token, allowOrigins } = options;
  const gate =
    token && new Gate('chosen' in token ? token.chosen : keptToken(token.keptIn), allowOrigins);
  const [backend, description] = await (host.kind === 'embedded'
    ? embed(host, options, gate)
    : proxy(host));
  const appFolder = fileURLToPath(new URL('../app', import.meta.url));
  const server = await startServer({ ...options, appFolder, backend, gate });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.once(signal, () => void server.close().finally(() => process.exit(0)));
  }

  // In one write, so that a program which has read the address has the link too.
  const lines = [`Throughline is at ${server.url}`, description];
  const link = (code: string): string => `${server.url}/#code=${code}`;
  if (gate && token && 'keptIn' in token) {
    const code = gate.offerCodes((next) => console.log(`Sign in another browser at ${link(next)}`));
    lines.push(`Sign in at ${link(code)}`);
  }
  console.log(lines.join('\n'));
}

try {
  const options = readOptions(process.argv.slice(2), process.env);
  if (options === 'help') console.log(HELP);
  else if (options !== 'version') await serve(options);
  else console.log(createRequire(import.meta.url)('throughline/package.json').version);
} catch (error) {
  console.error(`throughline: ${toInfo(error).message.replace(/\s+/g, ' ')}`);
  process.exit(1);
}
