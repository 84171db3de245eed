// Runs a developer's function as the Host's agent.

import { abortable, childOf } from '../../../src/shared/async.ts';
import { check } from '../../../src/shared/errors.ts';
import type { HostRow, JsonObject } from '../../../src/shared/model.ts';
import { textsOf } from '../../../src/shared/prompts.ts';
import {
  Assembler,
  groupByMessage,
  type RowSink,
  type UIMessage,
  withAnswer,
} from '../../../src/shared/ui-messages/index.ts';
import type { History, Runner, RunnerSession, RunResult, Turn } from '../../host/agent.ts';
import { weight } from '../../host/edits.ts';
import { exclusionAfterFailure, withFiles } from './files.ts';
import { messagesFor } from './history.ts';
import { readOutput } from './output.ts';

export type { UIMessage };

/** A stored data part with an id is told without its `data` past this size. */
const TOLD_CHARS = 2000;

export interface AgentContext {
  /**
   * The history as the AI SDK's UI messages, ending with this prompt. Once a reply's approvals and
   * client-side tools are answered the function is called again, and it then ends with that reply.
   */
  readonly messages: UIMessage[];
  /** What `messages` lacks: whether there are earlier ones, and the files that text stands for. */
  readonly leftOut: { readonly messages: boolean; readonly files: readonly string[] };
  /** The prompt's text. */
  readonly text: string;
  /** As `authenticate` named them. */
  readonly user: string;
  readonly sessionId: string;
  /** Unique in the session, and the same when the function is called again after answers. */
  readonly promptId: string;
  /** The session's options with the prompt's laid over them. The client chose both. */
  readonly options: JsonObject;
  /** Aborts when this call's reply is over: stopped, failed or finished. */
  readonly signal: AbortSignal;
  readonly setTitle: (title: string) => void;
}

/** A piece of text, or a chunk of the AI SDK's UI message stream. */
type OutputPiece = string | { readonly type: string };
type AgentOutput = string | AsyncIterable<OutputPiece> | ReadableStream<OutputPiece> | Response;

export type AgentFunction = (context: AgentContext) => AgentOutput | PromiseLike<AgentOutput>;

export function functionRunner(agent: AgentFunction): Runner {
  return {
    takesFiles: true,
    takesMessages: true,
    replaces: true,
    run: (turn) => run(agent, turn),
    withAnswer: (row, { answer }) => withAnswer(row, answer),
  };
}

async function run(agent: AgentFunction, turn: Turn): Promise<RunResult> {
  const { session, prompt, answers, signal } = turn;
  const history = await abortable(session.history(), signal);
  // A copy, since the function may change the messages that it is given.
  const answered = answers && structuredClone(groupByMessage(history.rows).at(-1));
  const reply = new Assembler(sinkOf(session), answered ?? `${prompt.id}-reply`);
  const over = childOf(signal);
  let thrown: { error: unknown } | undefined;
  try {
    // A stop ends the turn at once, also if the function pays no heed to its signal.
    await abortable(converse(agent, { ...turn, signal: over.signal }, history, reply), signal);
  } catch (error) {
    if (!signal.aborted) thrown = { error };
  }
  over.abort();
  if (reply.passedOver) session.report(new Error(reply.passedOver));

  const whole = !thrown && !signal.aborted && reply.error === undefined && !reply.aborted;
  const waiting = whole ? reply.waiting : [];
  if (waiting.length > 0) {
    reply.end();
    return { waitsFor: waiting.map(({ request, row }) => ({ request, rowId: row.id as string })) };
  }
  reply.stop();
  if (signal.aborted) session.tell({ type: 'abort' });
  const failed = thrown !== undefined || reply.error !== undefined;
  const exclusion = failed && exclusionAfterFailure(history.rows);
  if (exclusion) session.addRow(exclusion).end();
  if (thrown) throw thrown.error;
  return { failed };
}

async function converse(
  agent: AgentFunction,
  { session, prompt, signal }: Turn,
  history: History,
  reply: Assembler,
): Promise<void> {
  const { rows, leftOut } = await withFiles(history.rows, session, history.fileBytes);
  if (signal.aborted) return;
  const output = await agent({
    messages: messagesFor(rows),
    leftOut: { messages: history.truncated, files: leftOut },
    text: textsOf(prompt.parts).join('\n'),
    user: session.user,
    sessionId: session.id,
    promptId: prompt.id,
    options: { ...session.options, ...prompt.options },
    signal,
    setTitle(title) {
      check(typeof title === 'string', '`setTitle` takes a string.');
      session.setTitle(title);
    },
  });
  await readOutput(output, signal, (piece) => {
    if (typeof piece === 'string') reply.write(piece);
    else reply.apply(piece);
    return session.room();
  });
}

function sinkOf(session: RunnerSession): RowSink {
  return {
    addRow: (row) => session.addRow(row),
    reopen: (row) => session.editRow(row as HostRow),
    tell(chunk) {
      const { type, id, transient } = chunk as JsonObject;
      // Such a part may grow. Its row travels as the growth, and each chunk would travel whole.
      const isLarge = id != null && !transient && weight(chunk) > TOLD_CHARS;
      session.tell(isLarge ? { type, id } : chunk);
    },
  };
}
