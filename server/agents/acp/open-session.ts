import type * as acp from '@agentclientprotocol/sdk';
import { setTimeout as sleep } from 'node:timers/promises';
import { abortable, childOf, onAbort } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { Json, Setting, SlashCommand } from '../../../src/shared/model.ts';
import type { RunnerSession } from '../../host/agent.ts';
import { undisguised } from './disguises.ts';
import { isNotFound } from './failures.ts';
import { unshownChanges, withOverwritten } from './overwrites.ts';
import type { Peer, SessionListener } from './peer.ts';
import { askForm } from './questions.ts';
import { Recorder } from './recorder.ts';
import { SessionSettings } from './settings.ts';

const STOP_MS = 10_000;
/** How long to wait for a history that did not come before the answer to `session/load`. */
const REPLAY_START_MS = 2000;
/** A replay is over after a pause of this length. */
const REPLAY_PAUSE_MS = 300;

const IGNORED_STOP =
  'The agent ignored the stop. Its process is ended as soon as no other session has a turn in it.';

const STILL_RUNNING = 'The agent has left a command running.';

const ENDINGS: Partial<Record<acp.StopReason, string>> = {
  cancelled: 'The agent stopped.',
  max_tokens: 'The agent stopped at its limit of tokens.',
  max_turn_requests: 'The agent stopped at its limit of requests.',
  refusal: 'The agent refused to go on.',
};

export interface SessionOwner {
  /** The Host's newest handle on the session. */
  readonly session: RunnerSession;
  /** The agent has said something. */
  touch(): void;
  settingsChanged(settings: readonly Setting[]): void;
}

/** One session, for as long as it is open in one agent process. */
export class OpenSession implements SessionListener {
  readonly peer: Peer;
  readonly recorder: Recorder;
  readonly #owner: SessionOwner;
  readonly #settings = new SessionSettings();
  readonly #life = new AbortController();
  #id = '';
  /** Counts what is replayed while the session loads. The transcript has all of that already. */
  #replayed: number | undefined;
  #stop: AbortSignal | undefined;
  #requests = 0;

  constructor(peer: Peer, owner: SessionOwner) {
    this.peer = peer;
    this.#owner = owner;
    this.recorder = new Recorder(() => owner.session);
  }

  /** The agent's id for the session. */
  get id(): string {
    return this.#id;
  }

  get alive(): boolean {
    return !this.#life.signal.aborted;
  }

  /** Whether closing it would cut something short. */
  get busy(): boolean {
    return this.#stop !== undefined || this.#requests > 0 || this.recorder.hasRunningCommand;
  }

  get settings(): readonly Setting[] {
    return this.#settings.list;
  }

  async create(): Promise<void> {
    const created = await this.peer.newSession(this);
    this.#id = created.sessionId;
    this.#settings.offer(created);
  }

  /** Resolves false if the agent does not have that session. */
  async load(sessionId: string): Promise<boolean> {
    const method = loadMethod(await this.peer.capabilities());
    if (!method) return false;
    this.#id = sessionId;
    this.#replayed = 0;
    this.peer.listen(sessionId, this);
    try {
      const params = { sessionId, cwd: this.peer.cwd, mcpServers: [] };
      this.#settings.offer((await this.peer.ask((agent) => agent.request(method, params))) ?? {});
      if (method === 'session/load') await this.#outwaitReplay();
      return true;
    } catch (error) {
      this.peer.unlisten(sessionId);
      if (isNotFound((error as Error).cause)) return false;
      throw error;
    } finally {
      this.#replayed = undefined;
    }
  }

  async choose(id: string, value: string): Promise<void> {
    await this.peer.ask((agent) => this.#settings.choose(agent, this.#id, id, value));
  }

  async prompt(prompt: acp.ContentBlock[], stop: AbortSignal): Promise<void> {
    const patience = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    this.#stop = stop;
    this.recorder.beginTurn(
      prompt.map((block) => (block.type === 'text' ? block.text : '')).join(''),
      stop,
    );
    const reply = this.peer.prompt({ sessionId: this.#id, prompt });
    const stopListening = onAbort(stop, () => {
      this.peer.cancel(this.#id);
      timer = setTimeout(() => patience.abort(), STOP_MS);
    });
    let answer: acp.PromptResponse | undefined;
    try {
      answer = await abortable(reply, patience.signal);
    } catch (error) {
      // Some agents answer a stop with an error.
      if (!stop.aborted) throw error;
    } finally {
      stopListening();
      clearTimeout(timer);
      this.#stop = undefined;
      this.recorder.endTurn();
    }
    if (patience.signal.aborted) return this.#abandon();
    if (stop.aborted) {
      if (this.recorder.hasRunningCommand) this.recorder.notice('warning', STILL_RUNNING);
      return;
    }
    if (!answer)
      throw new ThroughlineError('host-error', 'The agent failed: it gave an empty answer.');
    const ending = ENDINGS[answer.stopReason];
    if (ending) this.recorder.notice('info', ending);
  }

  close(): Promise<void> {
    this.lost();
    return this.peer.closeSession(this.#id);
  }

  lost(): void {
    this.#life.abort();
    this.recorder.close();
  }

  babble(line: string): void {
    this.recorder.babble(line);
  }

  update(heard: acp.SessionUpdate): void {
    const update = undisguised(heard);
    const { session } = this.#owner;
    this.#owner.touch();
    switch (update.sessionUpdate) {
      case 'available_commands_update':
        return session.project('commands', update.availableCommands.map(toCommand));
      case 'current_mode_update':
        this.#settings.setMode(update.currentModeId);
        return this.#owner.settingsChanged(this.settings);
      case 'config_option_update':
        this.#settings.offer(update);
        return this.#owner.settingsChanged(this.settings);
      case 'session_info_update':
        if (update.title?.trim()) session.setTitle(update.title);
        return;
      case 'usage_update': {
        const { used, size, cost } = update;
        return session.project('usage', { used, size, cost: cost as Json | undefined });
      }
      case 'notice': {
        const text = [update.title, update.description].filter(Boolean).join('\n');
        return this.recorder.notice(update.severity, text);
      }
      default:
        if (this.#replayed === undefined) this.#record(update);
        else this.#replayed++;
    }
  }

  async permission(
    { toolCall, options }: acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.RequestPermissionOutcome> {
    const call = this.recorder.tool(toolCall, true);
    const choices = options.map(({ optionId: id, name: label, kind }) => ({
      id,
      label,
      allows: kind.startsWith('allow'),
      lasting: kind.endsWith('always'),
    }));
    const described = call.describe();
    const answer = await this.#asking(withdrawn, async (signal) => {
      const listed = toolCall.locations?.map(({ path }) => path) ?? [];
      const previews = [
        ...(await unshownChanges(described.previews, listed, this.peer.cwd)),
        ...(await withOverwritten(described.previews, this.peer.cwd)),
      ];
      return this.#owner.session.ask(
        {
          type: 'permission',
          toolId: toolCall.toolCallId,
          ...described,
          previews,
          options: choices,
        },
        signal,
      );
    });
    const chosen = choices.find(
      ({ id }) => answer?.type === 'permission' && id === answer.optionId,
    );
    if (!chosen) {
      call.settle(true);
      return { outcome: 'cancelled' };
    }
    if (chosen.allows) call.allow();
    else call.deny();
    return { outcome: 'selected', optionId: chosen.id };
  }

  elicit(
    request: acp.CreateElicitationRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.CreateElicitationResponse> {
    return this.#asking(withdrawn, (signal) =>
      askForm(this.#owner.session, this.recorder, request, signal),
    );
  }

  #record(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'user_message_chunk':
      case 'agent_message_chunk':
      case 'agent_thought_chunk':
        return this.recorder.chunk(update);
      case 'tool_call':
      case 'tool_call_update':
        return void this.recorder.tool(update, update.sessionUpdate === 'tool_call');
      case 'plan':
        return this.recorder.plan(update);
      default:
      // `isUnreadableUpdate` has turned the other kinds away.
    }
  }

  /** A request ends with a stop, but outlives a turn that ends by itself, as a background job does. */
  async #asking<Result>(
    withdrawn: AbortSignal,
    ask: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const asking = childOf(this.#life.signal);
    const signals = [asking.signal, withdrawn, ...(this.#stop ? [this.#stop] : [])];
    this.#requests++;
    try {
      return await ask(AbortSignal.any(signals));
    } finally {
      this.#requests--;
      asking.abort();
    }
  }

  /** Some agents answer `session/load` first and replay afterwards, with nothing to mark the end. */
  async #outwaitReplay(): Promise<void> {
    for (let waitedMs = 0, before; ; waitedMs += REPLAY_PAUSE_MS) {
      if (this.#replayed === before && (before !== 0 || waitedMs >= REPLAY_START_MS)) return;
      before = this.#replayed;
      await sleep(REPLAY_PAUSE_MS);
    }
  }

  /** Only the end of its process can stop such an agent, but other sessions may be using that. */
  #abandon(): void {
    this.recorder.notice('warning', IGNORED_STOP);
    this.peer.retire();
    void this.close();
  }
}

export function loadMethod(
  can: acp.AgentCapabilities,
): 'session/resume' | 'session/load' | undefined {
  if (can.sessionCapabilities?.resume) return 'session/resume';
  return can.loadSession ? 'session/load' : undefined;
}

function toCommand({ name, description, input }: acp.AvailableCommand) {
  return { name, description, hint: input?.hint } satisfies SlashCommand;
}
