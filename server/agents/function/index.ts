// Runs a developer's function as the Host's agent.

import { abortable, childOf } from '../../../src/shared/async.ts';
import type { JsonObject } from '../../../src/shared/model.ts';
import { Assembler, type UIMessage } from '../../../src/shared/ui-messages/index.ts';
import type { Runner, Turn } from '../../host/agent.ts';
import { messagesFor } from './history.ts';
import { readOutput } from './output.ts';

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
      const addRow = turn.session.addRow.bind(turn.session);
      const sink = { addRow, reopen: addRow, tell() {} };
      const reply = new Assembler(sink, `${turn.prompt.id}-reply`);
      const over = childOf(turn.signal);
      try {
        // A stop ends the turn at once, also if the function pays no heed to its signal.
        await abortable(converse(agent, { ...turn, signal: over.signal }, reply), over.signal);
      } catch (error) {
        if (!turn.signal.aborted) throw error;
      } finally {
        over.abort();
        reply.stop();
      }
    },
  };
}

async function converse(agent: AgentFunction, turn: Turn, reply: Assembler): Promise<void> {
  const { session, prompt, signal } = turn;
  const text = prompt.parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
  const options = { ...session.options, ...prompt.options };
  const context = { text, user: session.user, sessionId: session.id, options, signal };

  while (!signal.aborted) {
    const messages = await messagesFor(await session.rows(), session);
    if (signal.aborted) return;
    await readOutput(await agent({ ...context, messages }), signal, (piece) =>
      typeof piece === 'string' ? reply.write(piece) : reply.apply(piece),
    );
    const requests = reply.waiting.filter(({ request }) => request.type === 'permission');
    if (requests.length === 0 || signal.aborted) return;
    const asking = requests.map(async ({ request }) => {
      const answer = await session.ask(request, signal);
      if (answer && !signal.aborted) reply.answer(request, answer);
    });
    await Promise.all(asking);
  }
}
