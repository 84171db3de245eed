import { existsSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { parseArgsStringToArgv } from 'string-argv';
import type { AgentCommand } from './agent/process.ts';
import { isLoopback, type Access } from './http/guard.ts';

export const HELP = `Usage: throughline [options]

Serves the Throughline app, with the embedded Host or in front of another.

  --port N            port to listen on; 0 picks a free one (default 4870)
  --host ADDRESS      address to listen on (default 127.0.0.1); beyond
                      loopback it needs --token, or a Host with its own login
  --allow-origin URL  let pages of this origin connect, and answer to its
                      name; may be repeated

The embedded Host:
  --data DIR          where sessions are kept (default .throughline)
  --agent "COMMAND"   an Agent Client Protocol agent, such as "opencode acp"
                      (default: a scripted agent that needs no key)
  --cwd DIR           the agent's working folder (default: this one)
  --token TOKEN       what clients must give to connect; or set
                      THROUGHLINE_TOKEN, which process lists do not show

Another Host:
  --kandev URL        Kandev
  --deepseek URL      DeepSeek Harness
  --opencode URL      OpenCode

  -h, --help          show this
  -v, --version       show the version`;

const PROXIED = ['kandev', 'deepseek', 'opencode'] as const;
const EMBEDDED_ONLY = ['data', 'agent', 'cwd', 'token'] as const;

const FLAGS = {
  port: { type: 'string' },
  host: { type: 'string' },
  'allow-origin': { type: 'string', multiple: true },
  data: { type: 'string' },
  agent: { type: 'string' },
  cwd: { type: 'string' },
  token: { type: 'string' },
  kandev: { type: 'string' },
  deepseek: { type: 'string' },
  opencode: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean', short: 'v' },
} as const;

type Flags = ReturnType<typeof parseArgs<{ options: typeof FLAGS }>>['values'];

export interface Upstream {
  readonly kind: (typeof PROXIED)[number];
  readonly url: string;
}

interface Embedded {
  readonly kind: 'embedded';
  readonly data: string;
  readonly agent: AgentCommand;
  readonly token: string | undefined;
}

export interface Options extends Access {
  readonly port: number;
  readonly host: Embedded | Upstream;
}

/** Throws an error whose message is for the user. */
export function readOptions(args: string[], env: NodeJS.ProcessEnv): Options | 'help' | 'version' {
  const flags = readFlags(args);
  if (flags.help) return 'help';
  if (flags.version) return 'version';
  const { port = '4870', host: bind = '127.0.0.1' } = flags;
  if (!/^\d+$/.test(port) || Number(port) > 65_535) {
    throw new Error(`--port takes a number from 0 to 65535, not "${port}".`);
  }
  const host = readUpstream(flags) ?? readEmbedded(flags, env);
  if (host.kind === 'embedded' && !host.token && !isLoopback(bind)) {
    throw new Error(`--host ${bind} opens the agent to other machines, so it needs --token.`);
  }
  const allowOrigins = (flags['allow-origin'] ?? []).map((u) => readUrl('allow-origin', u).origin);
  return { port: Number(port), bind, allowOrigins, host };
}

function readFlags(args: string[]): Flags {
  let flags: Flags;
  try {
    flags = parseArgs({ args, options: FLAGS }).values;
  } catch (cause) {
    const [problem] = (cause as Error).message.split(/\.\s|\.$/, 1);
    throw new Error(`${problem}. See throughline --help.`, { cause });
  }
  for (const [name, value] of Object.entries(flags)) {
    if (typeof value === 'string' && !value.trim()) throw new Error(`--${name} needs a value.`);
  }
  return flags;
}

function readUpstream(flags: Flags): Upstream | undefined {
  const [kind, second] = PROXIED.filter((name) => flags[name] !== undefined);
  if (!kind) return undefined;
  if (second) throw new Error(`Choose one Host: --${kind} or --${second}.`);
  const stray = EMBEDDED_ONLY.find((name) => flags[name] !== undefined);
  if (stray) throw new Error(`--${stray} is for the embedded Host, and cannot go with --${kind}.`);
  const url = readUrl(kind, flags[kind] ?? '');
  if (url.username || url.password) {
    throw new Error(`Leave the password out of the --${kind} URL: the app asks for it.`);
  }
  return { kind, url: url.origin + url.pathname.replace(/\/+$/, '') };
}

function readEmbedded(flags: Flags, { THROUGHLINE_TOKEN, ...env }: NodeJS.ProcessEnv): Embedded {
  const cwd = resolve(flags.cwd ?? '.');
  if (!existsSync(cwd) || !statSync(cwd).isDirectory()) {
    throw new Error(`--cwd ${cwd} is not a folder.`);
  }
  return {
    kind: 'embedded',
    data: resolve(flags.data ?? '.throughline'),
    agent: { ...readAgent(flags.agent), cwd, env },
    token: flags.token ?? (THROUGHLINE_TOKEN || undefined),
  };
}

function readAgent(command: string | undefined): Pick<AgentCommand, 'label' | 'argv'> {
  if (command === undefined) {
    const script = fileURLToPath(new URL('agent/scripted.js', import.meta.url));
    return { label: 'Scripted agent', argv: [process.execPath, script] };
  }
  const [file, ...args] = parseArgsStringToArgv(command);
  if (!file) throw new Error('--agent needs a command.');
  // The label is served without a token, and arguments can hold keys. A path is meant from where it
  // was typed, not from --cwd.
  return { label: basename(file), argv: [basename(file) === file ? file : resolve(file), ...args] };
}

function readUrl(flag: string, text: string): URL {
  if (/^https?:\/\//i.test(text) && URL.canParse(text) && !text.includes('*')) return new URL(text);
  throw new Error(`--${flag} takes a URL such as http://localhost:3000, not "${text}".`);
}
