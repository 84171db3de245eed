// Runs a developer's function as the Host's agent.

import { abortable, childOf } from '../../../src/shared/async.ts';
import type { JsonObject } from '../../../src/shared/model.ts';
import type { UIMessage } from '../../../src/shared/ui-messages/index.ts';
import type { Runner, RunnerSession, Turn } from '../../host/agent.ts';
import { readChunk } from './chunks.ts';
import { messagesFor } from './history.ts';
import { readOutput } from './output.ts';
import { Reply } from './reply.ts';
import type { ToolCall } from './tool-calls.ts';

export type { UIMessage };

export interface AgentContext {
  /**
   * The history as the AI SDK's UI messages, ending with this prompt. Once the user has answered a
   * reply's approvals the function is called again, and the history then ends with that reply.
   */
  readonly messages: UIMessage[];
  /** The prompt's text. */
  readonly text: string;
  /** As `authenticate` named them. */
  readonly user: string;
  readonly sessionId: string;
  /** The session's options with the prompt's laid over them. The client chose both. */
  readonly options: JsonObject;
  /** Aborts when the turn is over: stopped, failed or finished. */
  readonly signal: AbortSignal;
}

/** A piece of text, or a chunk of the AI SDK's UI message stream. */
type OutputPiece = string | { readonly type: string };
type AgentOutput = string | AsyncIterable<OutputPiece> | ReadableStream<OutputPiece>;

export type AgentFunction = (context: AgentContext) => AgentOutput | PromiseLike<AgentOutput>;

export function functionRunner(agent: AgentFunction): Runner {
  return {
    takesFiles: true,
    replaces: true,
    async run(turn) {
      const reply = new Reply(turn.session, `${turn.prompt.id}-reply`);
      const over = childOf(turn.signal);
      try {
        // A stop ends the turn at once, also if the function pays no heed to its signal.
        await abortable(converse(agent, { ...turn, signal: over.signal }, reply), over.signal);
      } catch (error) {
        if (!turn.signal.aborted) throw error;
      } finally {
        over.abort();
        reply.close();
      }
    },
  };
}

async function converse(agent: AgentFunction, turn: Turn, reply: Reply): Promise<void> {
  const { session, prompt, signal } = turn;
  const history = await session.rows();
  const text = prompt.parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
  const options = { ...session.options, ...prompt.options };
  const context = { text, user: session.user, sessionId: session.id, options, signal };

  while (!signal.aborted) {
    const messages = await messagesFor([...history, ...reply.rows], session);
    if (signal.aborted) return;
    await readOutput(await agent({ ...context, messages }), signal, (piece) => {
      if (typeof piece === 'string') return reply.write(piece);
      const chunk = readChunk(piece);
      if (chunk) reply.apply(chunk);
    });
    const calls = reply.awaitingApproval;
    if (calls.length === 0 || signal.aborted) return;
    await Promise.all(calls.map((call) => askApproval(session, call, reply, signal)));
  }
}

async function askApproval(
  session: RunnerSession,
  { toolCallId, toolName, title, input, approval }: ToolCall,
  reply: Reply,
  signal: AbortSignal,
): Promise<void> {
  const why = approval?.requestReason;
  const request = {
    type: 'permission',
    toolId: toolCallId,
    title: `${title ?? toolName}${why ? `: ${why}` : ''}`,
    detail: JSON.stringify(input, undefined, 2),
    options: [
      { id: 'allow', label: 'Allow', allows: true, lasting: false },
      { id: 'deny', label: 'Deny', allows: false, lasting: false },
    ],
  } as const;
  const answer = await session.ask(request, signal);
  if (signal.aborted || !approval) return;
  const { optionId, reason } = (answer ?? {}) as { optionId?: string; reason?: string };
  const approved = optionId === 'allow';
  reply.apply({ type: 'tool-approval-response', approvalId: approval.id, approved, reason });
}
