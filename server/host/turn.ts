import type * as acp from '@agentclientprotocol/sdk';
import { abortable, childOf } from '../../src/shared/async.ts';
import { toInfo } from '../../src/shared/errors.ts';
import type { Agent, TurnListener } from '../agent/agent.ts';
import type { HostPrompt } from './prompts.ts';
import { Reply } from './reply.ts';
import type { State } from './state.ts';

export interface Notice {
  readonly level: 'info' | 'error';
  readonly text: string;
}

export interface TurnSignals {
  /** The agent is asked to stop. */
  readonly stop: AbortSignal;
  /** The session or the server is gone, so nothing more may be written. */
  readonly abandon: AbortSignal;
}

const FORGOT =
  'The agent could not load this session, so it goes on without knowing the earlier messages.';

const SILENT = 'The agent ended its turn without a reply.';

const ENDINGS: Partial<Record<acp.StopReason, string>> = {
  cancelled: 'Stopped.',
  max_tokens: 'The agent stopped at its limit of tokens.',
  max_turn_requests: 'The agent stopped at its limit of requests.',
  refusal: 'The agent refused to go on.',
};

/** Gives one prompt to the agent and records its reply. Resolves what to say of how it ended. */
export async function runTurn(
  { prompts, requests, rows, sessions }: State,
  agent: Agent,
  session: string,
  prompt: HostPrompt,
  { stop, abandon }: TurnSignals,
): Promise<Notice | undefined> {
  const reply = new Reply(rows, session);
  const asking = childOf(stop);
  let babbled = false;
  let failure: unknown;

  /** The agent's messages arrive outside this call, so their errors are carried back to it. */
  function record(write: () => void): void {
    try {
      if (!abandon.aborted) write();
    } catch (error) {
      failure ??= error;
    }
  }

  const listener: TurnListener = {
    update: (update) => record(() => reply.apply(update)),
    async permission({ toolCall, options }, withdrawn) {
      if (asking.signal.aborted) return undefined;
      const { title, name, input } = reply.tool(toolCall);
      const request = {
        title: title ?? name,
        detail: JSON.stringify(input, undefined, 2),
        options: options.map(({ optionId, name: label, kind }) => ({
          id: optionId,
          label,
          allows: kind.startsWith('allow'),
        })),
      };
      return requests.ask(session, request, AbortSignal.any([asking.signal, withdrawn]));
    },
  };
  const stopHearing = agent.onBabble((line) => {
    const text = `The agent wrote something that is not the Agent Client Protocol: ${line}`;
    if (!babbled) record(() => reply.notice('error', text));
    babbled = true;
  });

  try {
    const before = sessions.agentSession(session);
    const opened = await abortable(agent.open(before), stop);
    stop.throwIfAborted();
    if (opened.id !== before) {
      sessions.setAgentSession(session, opened.id);
      if (before !== undefined) reply.notice('info', FORGOT);
    }
    prompts.advance(session, prompt.id, 'begun');
    const reason = await opened.prompt(prompt.parts, listener, stop);
    if (failure) return { level: 'error', text: `Not all was saved: ${toInfo(failure).message}` };
    const text = ENDINGS[stop.aborted ? 'cancelled' : reason];
    if (text) return { level: 'info', text };
    return reply.empty ? { level: 'info', text: SILENT } : undefined;
  } catch (error) {
    if (stop.aborted) return { level: 'info', text: 'Stopped.' };
    return { level: 'error', text: toInfo(error).message };
  } finally {
    stopHearing();
    asking.abort();
  }
}
