import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { parseArgsStringToArgv } from 'string-argv';
import type { AgentCommand } from './agents/acp/index.ts';
import { isLoopback, type Access } from './http/guard.ts';
import { cleanToken } from './token.ts';

export const HELP = `Usage: throughline [options]

Serves the Throughline app, with the embedded Host or in front of another.

  --port N            port to listen on; 0 picks a free one (default 4870)
  --host ADDRESS      address to listen on (default 127.0.0.1); beyond
                      loopback it needs a token
  --allow-origin URL  let pages of this origin connect, and answer to its
                      name; may be repeated
  --token TOKEN       what clients must give to connect; or set
                      THROUGHLINE_TOKEN, which process lists do not show
                      (default: one kept in the data folder, except
                      with the scripted agent)
  --no-token          let anyone on this machine connect
  --data DIR          where the token and the embedded Host's sessions are
                      kept (default .throughline)

The embedded Host:
  --postgres URL      keep sessions in PostgreSQL instead; or set
                      THROUGHLINE_POSTGRES, which process lists do not show
  --agent "COMMAND"   an Agent Client Protocol agent, such as "opencode acp"
                      (default: a scripted agent that needs no key)
  --cwd DIR           the agent's working folder (default: this one)

Another Host:
  --kandev URL        Kandev
  --deepseek URL      DeepSeek Harness
  --opencode URL      OpenCode

  -h, --help          show this
  -v, --version       show the version`;

const PROXIED = ['kandev', 'deepseek', 'opencode'] as const;
const EMBEDDED_ONLY = ['postgres', 'agent', 'cwd'] as const;

const FLAGS = {
  port: { type: 'string' },
  host: { type: 'string' },
  'allow-origin': { type: 'string', multiple: true },
  data: { type: 'string' },
  postgres: { type: 'string' },
  agent: { type: 'string' },
  cwd: { type: 'string' },
  token: { type: 'string' },
  'no-token': { type: 'boolean' },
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

export interface Embedded {
  readonly kind: 'embedded';
  readonly data: string;
  readonly postgres: string | undefined;
  readonly agent: AgentCommand & { readonly label: string; readonly scripted?: true };
}

/** The user's own token, or the data folder in which the command keeps one. */
type TokenSource = { readonly chosen: string } | { readonly keptIn: string };

export interface CommandOptions extends Access {
  readonly port: number;
  readonly host: Embedded | Upstream;
  readonly token: TokenSource | undefined;
}

/** Throws an error whose message is for the user. */
export function readOptions(
  args: string[],
  env: NodeJS.ProcessEnv,
): CommandOptions | 'help' | 'version' {
  const flags = readFlags(args);
  if (flags.help) return 'help';
  if (flags.version) return 'version';
  const { port = '4870', host: bind = '127.0.0.1' } = flags;
  if (!/^\d+$/.test(port) || Number(port) > 65_535) {
    throw new Error(`--port takes a number from 0 to 65535, not "${port}".`);
  }
  const host = readUpstream(flags) ?? readEmbedded(flags, env);
  if (flags['no-token'] && !isLoopback(bind)) {
    throw new Error(`--no-token is for loopback only, and cannot go with --host ${bind}.`);
  }
  const token = readToken(flags, env, host);
  if (!token && !isLoopback(bind)) {
    throw new Error(`--host ${bind} opens the agent to other machines, so it needs --token.`);
  }
  const allowOrigins = (flags['allow-origin'] ?? []).map((u) => readUrl('allow-origin', u).origin);
  return { port: Number(port), bind, allowOrigins, host, token };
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

function readToken(
  flags: Flags,
  env: NodeJS.ProcessEnv,
  host: CommandOptions['host'],
): TokenSource | undefined {
  if (flags['no-token']) {
    if (flags.token) throw new Error('Choose one: --token or --no-token.');
    return undefined;
  }
  const chosen = cleanToken(flags.token ?? env.THROUGHLINE_TOKEN ?? '');
  if (chosen) return { chosen };
  if (flags.token ?? env.THROUGHLINE_TOKEN) throw new Error('The token is blank. Choose another.');
  return host.kind === 'embedded' && host.agent.scripted ? undefined : { keptIn: readData(flags) };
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

function readEmbedded(flags: Flags, given: NodeJS.ProcessEnv): Embedded {
  // The agent gets none of the server's secrets.
  const { THROUGHLINE_TOKEN: _, THROUGHLINE_POSTGRES, ...env } = given;
  const postgres = (flags.postgres ?? THROUGHLINE_POSTGRES)?.trim() || undefined;
  if (postgres) delete env.PGPASSWORD;
  if (postgres && !/^postgres(ql)?:\/\//.test(postgres)) {
    const source = flags.postgres ? '--postgres' : 'THROUGHLINE_POSTGRES';
    throw new Error(`${source} takes a URL such as postgres://user@localhost/chats.`);
  }
  const cwd = readPath('cwd', flags.cwd ?? '.');
  if (!existsSync(cwd) || !statSync(cwd).isDirectory()) {
    throw new Error(`--cwd ${cwd} is not a folder.`);
  }
  return {
    kind: 'embedded',
    data: readData(flags),
    agent: { ...readAgent(flags.agent), cwd, env },
    postgres,
  };
}

function readData(flags: Flags): string {
  return readPath('data', flags.data ?? '.throughline');
}

function readAgent(command: string | undefined): Omit<Embedded['agent'], 'cwd' | 'env'> {
  if (command === undefined) {
    const script = fileURLToPath(new URL('agents/scripted/main.js', import.meta.url));
    return { label: 'Scripted agent', argv: [process.execPath, script], scripted: true };
  }
  const [file, ...args] = parseArgsStringToArgv(command);
  if (!file) throw new Error('--agent needs a command.');
  // The label is served without a token, and arguments can hold keys. A path is meant from where it
  // was typed, not from --cwd.
  const program = basename(file) === file ? file : readPath('agent', file);
  return { label: basename(file), argv: [program, ...args] };
}

/** A shell leaves `~` as it is after `=` and inside quotes. */
function readPath(flag: string, text: string): string {
  if (!/^~([/\\]|$)/.test(text)) return resolve(text);
  throw new Error(
    `Your shell did not expand the ~ in --${flag}. Write ${homedir()}${text.slice(1)}`,
  );
}

function readUrl(flag: string, text: string): URL {
  if (/^https?:\/\//i.test(text) && URL.canParse(text) && !text.includes('*')) return new URL(text);
  throw new Error(`--${flag} takes a URL such as http://localhost:3000, not "${text}".`);
}
