import type { IncomingMessage } from 'node:http';
import { LIMITS } from '../../src/shared/limits.ts';
import type { UIMessage } from '../../src/shared/ui-messages/index.ts';
import type { AgentFunction } from '../agents/function/index.ts';
import { SINGLE_USER } from '../stores/schema.ts';
import type { HostStore } from '../stores/store.ts';
import type { Runner, TurnOutcome } from './agent.ts';

/** Names the user behind a connection. Undefined refuses it. */
export type Authenticate = (client: {
  /** From the adapter's `credentials`, without the space around it. */
  readonly token: string | undefined;
  /** The socket's handshake, which carries the cookies. */
  readonly request: IncomingMessage;
}) => MaybeUser | Promise<MaybeUser>;

type MaybeUser = string | undefined | null;

/** Each counts for one user. */
export interface Limits {
  readonly sessions: number;
  /** Prompts that wait or run. */
  readonly pendingPrompts: number;
  /** Further prompts wait in their sessions' queues. */
  readonly runningTurns: number;
  /** The bytes of all their files. */
  readonly fileBytes: number;
  /** The bytes of all their transcripts and waiting prompts. */
  readonly textBytes: number;
  /** How much of a transcript one turn is given, the newest first. */
  readonly historyBytes: number;
  /** The same for its files. It is also the most that one prompt's files may take. */
  readonly historyFileBytes: number;
  /** What their running turns are given together, on each node. Further prompts wait. */
  readonly turnBytes: number;
  /** What their running turns write together, on each node. Past it, the largest is stopped. */
  readonly replyBytes: number;
  /** On each node. */
  readonly connections: number;
  /** What those hold in memory together. Past it, the one that holds most is closed. */
  readonly connectionBytes: number;
}

export interface TurnEnd {
  readonly user: string;
  readonly sessionId: string;
  readonly promptId: string;
  readonly outcome: TurnOutcome;
  /** The prompt and its reply. */
  readonly messages: UIMessage[];
  /** What the agent threw, or the limit that ended the turn. */
  readonly error?: unknown;
}

export interface HostOptions {
  readonly agent: AgentFunction | Runner;
  /** `SINGLE_USER` lets in everyone who can reach the server, as one person. */
  readonly authenticate: Authenticate | typeof SINGLE_USER;
  /** By default `sqlite('.throughline')`. */
  readonly store?: HostStore;
  /** Origins other than the server's own whose pages may connect. */
  readonly allowOrigins?: readonly string[];
  readonly limits?: Partial<Limits>;
  /** How long a node may be silent before another closes its turns. */
  readonly leaseMs?: number;
  /** How often `authenticate` is asked again about an open connection. */
  readonly reauthenticateMs?: number;
  /** Hears what agents, the store and `authenticate` throw. By default it goes to stderr. */
  readonly onError?: (error: unknown, what: string) => void;
  /** Hears of each turn that ends on this node, once that is stored. A wait is no end. */
  readonly onTurnEnd?: (turn: TurnEnd) => unknown;
}

type Defaulted = Required<Omit<HostOptions, 'agent' | 'store' | 'limits' | 'onTurnEnd'>>;

export interface HostSettings extends Defaulted, Pick<HostOptions, 'onTurnEnd'> {
  readonly limits: Limits;
}

const MIB = 1024 * 1024;

const DEFAULT_LIMITS: Limits = {
  sessions: LIMITS.sessions,
  pendingPrompts: LIMITS.pendingPrompts,
  runningTurns: 16,
  fileBytes: 1024 * MIB,
  textBytes: 1024 * MIB,
  historyBytes: 32 * MIB,
  historyFileBytes: 64 * MIB,
  turnBytes: 96 * MIB,
  replyBytes: 64 * MIB,
  connections: 100,
  connectionBytes: 64 * MIB,
};

/** Fills in the defaults, and throws a `TypeError` that names what is wrong. */
export function toSettings(options: HostOptions): HostSettings {
  const { agent, authenticate, leaseMs = 15_000, reauthenticateMs = 60_000 } = options;
  if (typeof agent !== 'function' && typeof agent?.run !== 'function') {
    throw new TypeError('createHost needs an `agent`: a function that streams its reply.');
  }
  if (typeof authenticate !== 'function' && authenticate !== SINGLE_USER) {
    throw new TypeError(
      'createHost needs `authenticate`: a function that names the user, or SINGLE_USER for a Host that lets everyone in as one person.',
    );
  }
  if (options.store !== undefined && typeof options.store?.open !== 'function') {
    throw new TypeError('`store` takes sqlite(folder) or postgres(url).');
  }
  if (!Array.isArray(options.allowOrigins ?? [])) {
    throw new TypeError('`allowOrigins` takes a list of URLs.');
  }
  if (options.onTurnEnd !== undefined && typeof options.onTurnEnd !== 'function') {
    throw new TypeError('`onTurnEnd` takes a function.');
  }
  for (const [name, value] of Object.entries({ leaseMs, reauthenticateMs })) {
    // A longer timer would fire at once.
    if (!(value > 0 && value < 2 ** 30)) {
      throw new TypeError(`\`${name}\` takes milliseconds, up to 12 days, not ${value}.`);
    }
  }
  return {
    authenticate,
    leaseMs,
    reauthenticateMs,
    allowOrigins: (options.allowOrigins ?? []).map(toOrigin),
    limits: toLimits(options.limits),
    onTurnEnd: options.onTurnEnd,
    onError: options.onError ?? ((error, what) => console.error(`throughline: ${what}:`, error)),
  };
}

function toLimits(given: Partial<Limits> = {}): Limits {
  const chosen = Object.entries(given).filter(([, value]) => value !== undefined);
  for (const [name, value] of chosen) {
    if (!(name in DEFAULT_LIMITS)) throw new TypeError(`There is no limit named ${name}.`);
    if (!(value >= 1)) throw new TypeError(`\`limits.${name}\` must be 1 or more, not ${value}.`);
  }
  return { ...DEFAULT_LIMITS, ...Object.fromEntries(chosen) };
}

function toOrigin(text: string): string {
  if (/^[a-z][a-z\d+.-]*:\/\/[^*]+$/i.test(text.trim()) && URL.canParse(text)) {
    const { protocol, host } = new URL(text);
    return `${protocol}//${host}`;
  }
  throw new TypeError(`\`allowOrigins\` takes URLs such as http://localhost:5173, not "${text}".`);
}
