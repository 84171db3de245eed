import type * as acp from '@agentclientprotocol/sdk';
import type { Part, PlanPart } from '../../../src/shared/model.ts';
import type { RowWriter, RunnerSession } from '../../host/agent.ts';
import { toPart } from './content.ts';
import { AcpToolCall } from './tool-call.ts';

/** Between turns nothing marks the end of a message, so a pause of this length stands for it. */
const PAUSE_MS = 1500;

const PLAN_STATES = { pending: 'pending', in_progress: 'running', completed: 'done' } as const;

/** What each kind of chunk starts. */
const VOICES = {
  agent_message_chunk: (text: string): Part => ({ type: 'text', text }),
  agent_thought_chunk: (text: string): Part => ({ type: 'reasoning', text }),
  // The user did not type it here, so it is not shown as theirs.
  user_message_chunk: (text: string): Part => ({
    type: 'notice',
    level: 'info',
    text: `The agent was also told: ${text}`,
  }),
};

type ContentUpdate = Extract<acp.SessionUpdate, { sessionUpdate: keyof typeof VOICES }>;

interface OpenMessage {
  readonly row: RowWriter;
  readonly voice: ContentUpdate['sessionUpdate'];
  readonly messageId: string | undefined;
}

interface RecordedTurn {
  readonly prompt: string;
  readonly stop: AbortSignal;
  babbled: boolean;
}

/** Turns what an agent says, in a turn or between turns, into one row for each message and call. */
export class Recorder {
  readonly #session: () => RunnerSession;
  readonly #calls = new Map<string, AcpToolCall>();
  /** Some agents number their calls afresh in each turn. */
  readonly #idsOfThisTurn = new Set<string>();
  #turn: RecordedTurn | undefined;
  #message: OpenMessage | undefined;
  /** Claude Code confirms a stop before it has passed on all the words that it had. */
  #cutShort: OpenMessage | undefined;
  #plan: RowWriter | undefined;
  #pause: NodeJS.Timeout | undefined;

  constructor(session: () => RunnerSession) {
    this.#session = session;
  }

  get hasRunningCommand(): boolean {
    return [...this.#calls.values()].some((call) => call.runsInTerminal);
  }

  beginTurn(prompt: string, stop: AbortSignal): void {
    this.#endMessage();
    this.#plan = undefined;
    this.#idsOfThisTurn.clear();
    this.#turn = { prompt, stop, babbled: false };
  }

  endTurn(): void {
    const stopped = this.#turn?.stop.aborted;
    this.#cutShort = stopped && this.#message?.messageId ? this.#message : undefined;
    this.#turn = undefined;
    this.#endMessage();
    for (const call of this.#calls.values()) {
      if (call.runsInTerminal) call.end();
      else call.settle(stopped);
    }
  }

  /** Nothing more will be heard of what is unfinished. */
  close(): void {
    this.#endMessage();
    for (const call of this.#calls.values()) call.settle(true);
    this.#calls.clear();
  }

  chunk({ sessionUpdate: voice, content, messageId: id }: ContentUpdate): void {
    // A file that comes back as the user's is an echo of the prompt too.
    if (content.type !== 'text' && voice === 'user_message_chunk' && this.#turn) return;
    if (content.type !== 'text') return this.#add([toPart(content)]).end();
    const { text } = content;
    const isEcho = voice === 'user_message_chunk' && this.#turn?.prompt.includes(text);
    if (!text || isEcho) return;
    const messageId = id ?? undefined;
    const open = [this.#message, this.#cutShort].find(
      (message) => message?.voice === voice && message.messageId === messageId,
    );
    if (open) open.row.append(0, text);
    else this.#message = { row: this.#add([VOICES[voice](text)]), voice, messageId };
    if (this.#turn) return;
    clearTimeout(this.#pause);
    this.#pause = setTimeout(() => this.#message?.row.end(), PAUSE_MS).unref();
  }

  /** `announces` is false for an update that can only be about an earlier call. */
  tool(update: acp.ToolCallUpdate, announces: boolean): AcpToolCall {
    const id = update.toolCallId;
    let call = this.#calls.get(id);
    if (!call || (announces && !call.unfinished && !this.#idsOfThisTurn.has(id))) {
      call = new AcpToolCall(id, (parts) => this.#add(parts));
      this.#calls.set(id, call);
      this.#idsOfThisTurn.add(id);
    }
    call.update(update, this.#turn?.stop.aborted);
    return call;
  }

  /** Each update holds the whole plan, so a turn has one row for it. */
  plan({ entries }: acp.Plan): void {
    const plan: PlanPart = {
      type: 'plan',
      entries: entries.map(({ content, status }) => ({
        text: content,
        state: PLAN_STATES[status],
      })),
    };
    if (this.#plan) return this.#plan.setPart(0, plan);
    if (entries.length === 0) return;
    this.#plan = this.#add([plan]);
    this.#plan.end();
  }

  notice(level: string, text: string): void {
    this.#add([{ type: 'notice', level, text }]).end();
  }

  /** Quotes a turn's first line that is not the protocol. */
  babble(line: string): void {
    if (!this.#turn || this.#turn.babbled) return;
    this.#turn.babbled = true;
    this.notice(
      'error',
      `The agent wrote something that is not the Agent Client Protocol: ${line}`,
    );
  }

  #add(parts: Part[]): RowWriter {
    this.#endMessage();
    const role = parts[0]?.type === 'notice' ? 'system' : 'agent';
    return this.#session().addRow({ role, parts });
  }

  #endMessage(): void {
    clearTimeout(this.#pause);
    this.#message?.row.end();
    this.#message = undefined;
  }
}
