import { spawn, type ChildProcess } from 'node:child_process';
import type { Readable } from 'node:stream';
import { ReadableStream as NodeStream } from 'node:stream/web';
import { stripVTControlCharacters } from 'node:util';
import * as acp from '@agentclientprotocol/sdk';
import { deferred, ignore } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { ASKING_ENV } from './modes.ts';
import { isUnreadableUpdate } from './unreadable.ts';

const BABBLE_LINES = 100;
const QUOTE_CHARS = 500;
/** Enough for a crash's message to be there beside its stack. */
const STDERR_CHARS = 4000;
const LINGER_MS = 2000;

export interface AgentCommand {
  readonly argv: readonly string[];
  readonly cwd: string;
  readonly env?: NodeJS.ProcessEnv;
  /** The bundled agent remembers nothing, so it alone lets a prompt replace an earlier one. */
  readonly scripted?: boolean;
}

export interface AgentProcess {
  readonly stream: acp.Stream;
  /** Resolves, once the process is of no more use, with the reason in words for the user. */
  readonly ended: Promise<Error>;
  end(reason: string): void;
}

/** Takes a line that is not the protocol, with the agent's session id if the line names one. */
export type Babble = (line: string, sessionId: string | undefined) => void;

/** Starts an agent that speaks JSON lines. */
export function startProcess(command: AgentCommand, babble: Babble): AgentProcess {
  const [file = '', ...args] = command.argv;
  const ownGroup = process.platform !== 'win32';
  const env = { ...ASKING_ENV, ...(command.env ?? process.env) };
  const child = spawn(file, args, { cwd: command.cwd, env, detached: ownGroup });
  if (!child.stdin) {
    // No pipes could be made. The error event that follows says no more than this.
    child.on('error', ignore);
    throw new ThroughlineError('host-error', notStarted(file, 'too many files are open'));
  }
  const kill = ownGroup ? guard(child) : () => child.kill();
  const ended = deferred<Error>();
  let stderr = '';

  function end(reason: string): void {
    ended.resolve(new ThroughlineError('host-error', reason));
    child.stdin.end();
    child.stdout.destroy();
    kill();
  }

  // A broken pipe means that it has exited, and the exit gives the better reason.
  child.stdin.on('error', ignore);
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-STDERR_CHARS);
  });
  child.on('error', ({ code, message }: NodeJS.ErrnoException) => {
    end(notStarted(file, code === 'ENOENT' ? 'there is no such command' : message));
  });
  child.on('exit', (code, signal) => {
    const report = (): void => {
      const how = signal ? `was killed by ${signal}` : `exited with code ${code}`;
      const words = stripVTControlCharacters(stderr).trim();
      const quoted = words && ` Its last words:\n${words.slice(-QUOTE_CHARS)}`;
      end(`The agent ${how}.${nodeAdvice(words)}${quoted}`);
    };
    // Its last output is still on the way, but a child of its own may hold the pipes open for good.
    kill();
    child.on('close', report);
    setTimeout(report, LINGER_MS).unref();
  });

  async function* messages(): AsyncGenerator<acp.AnyMessage> {
    let junk = 0;
    try {
      for await (const line of lines(child.stdout)) {
        const message = toMessage(line);
        junk = message ? 0 : junk + 1;
        if (junk > BABBLE_LINES) throw new Error('it keeps writing text that is not the protocol');
        if (!message) {
          if (line.trim()) babble(quote(line), undefined);
        } else if (isUnreadableUpdate(message)) babble(quote(line), message.params.sessionId);
        else yield message;
      }
      // Normally it is exiting, and the exit gives the better reason.
      setTimeout(() => end('The agent closed its output.'), 2 * LINGER_MS).unref();
    } catch (error) {
      end(`The agent was ended: ${(error as Error).message}.`);
    }
  }

  const readable = NodeStream.from(messages()) as ReadableStream<acp.AnyMessage>;
  const writable = new WritableStream<acp.AnyMessage>({
    write: (message) => void child.stdin.write(`${JSON.stringify(message)}\n`),
  });
  return { stream: { readable, writable }, ended: ended.promise, end };
}

/** Node signs a crash with its version. These errors are how a program meets one that is too old. */
function nodeAdvice(lastWords: string): string {
  const version = /^Node\.js (v\S+)$/m.exec(lastWords)?.[1];
  const tooOld = /SyntaxError|ERR_UNKNOWN_BUILTIN_MODULE|is not (a function|defined)/.test(
    lastWords,
  );
  return version && tooOld ? ` It probably needs a newer Node than ${version}.` : '';
}

function notStarted(file: string, why: string): string {
  return `The agent "${file}" could not be started: ${why}.`;
}

/**
 * Ends the agent's whole process group when the returned function is called or this process dies.
 * No handler runs on SIGKILL, so a shell waits for the end of a pipe that only this process holds.
 */
function guard(child: ChildProcess): () => void {
  const { pid } = child;
  if (pid === undefined) return ignore;
  const script = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"';
  const shell = spawn('/bin/sh', ['-c', script, String(pid)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  // The shell is only a safety net. Without it, the agent still sees its input close.
  shell.on('error', ignore).unref();
  // With too many files open there is no shell, and only the agent itself can be ended.
  if (!shell.stdin) return () => child.kill();
  return () => void shell.stdin.destroy();
}

/** The SDK's own reader hides what it skips, and `readline` buffers a line without bound. */
async function* lines(output: Readable): AsyncGenerator<string> {
  let partial = '';
  for await (const chunk of output.setEncoding('utf8') as AsyncIterable<string>) {
    const [first, ...rest] = chunk.split('\n');
    partial += first;
    if (partial.length > acp.DEFAULT_MAX_MESSAGE_BYTES) throw new Error('it wrote an endless line');
    for (const next of rest) {
      yield partial;
      partial = next;
    }
  }
  if (partial) yield partial;
}

/** Undefined for a line that is not JSON-RPC. */
function toMessage(line: string): acp.AnyMessage | undefined {
  try {
    const value = JSON.parse(line);
    return value.jsonrpc === '2.0' ? value : undefined;
  } catch {
    return undefined;
  }
}

function quote(line: string): string {
  return stripVTControlCharacters(line.slice(0, QUOTE_CHARS));
}
