import * as acp from '@agentclientprotocol/sdk';
import { onAbort, ignore } from '../../src/shared/async.ts';
import { toInfo } from '../../src/shared/errors.ts';
import type { TextPart } from '../../src/shared/model.ts';
import { startProcess, type AgentCommand, type AgentProcess } from './process.ts';

const START_MS = 60_000;
const STOP_MS = 10_000;

export interface TurnListener {
  update(update: acp.SessionUpdate): void;
  /** Resolves the chosen option, or undefined if there will be no answer. */
  permission(
    request: acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<string | undefined>;
}

export interface AgentSession {
  readonly id: string;
  prompt(
    parts: readonly TextPart[],
    listener: TurnListener,
    stop: AbortSignal,
  ): Promise<acp.StopReason>;
}

/** One agent process for all sessions, started when a turn needs it and again after it ends. */
export class Agent {
  readonly #command: AgentCommand;
  readonly #hearers = new Set<(line: string) => void>();
  #run: Run | undefined;

  constructor(command: AgentCommand) {
    this.#command = command;
  }

  /** Opens the session that the agent knows as `id`, or a new one if it cannot. */
  open(id: string | undefined): Promise<AgentSession> {
    if (!this.#run?.alive) {
      this.#run = new Run(this.#command, (line) => this.#hearers.forEach((hear) => hear(line)));
    }
    return this.#run.open(id);
  }

  /** Hears the lines of its output that are not the protocol. */
  onBabble(hear: (line: string) => void): () => void {
    this.#hearers.add(hear);
    return () => this.#hearers.delete(hear);
  }

  close(): void {
    this.#run?.end('The server is stopping.');
  }
}

/** The ACP conversation with one process. */
class Run {
  readonly #cwd: string;
  readonly #process: AgentProcess;
  readonly #connection: acp.ClientConnection;
  readonly #capabilities: Promise<acp.AgentCapabilities>;
  readonly #opened = new Set<string>();
  // Loading a session replays its history. No turn listens then, so nothing is recorded twice.
  readonly #turns = new Map<string, TurnListener>();
  #ending = false;

  constructor(command: AgentCommand, babble: (line: string) => void) {
    this.#cwd = command.cwd;
    this.#process = startProcess(command, babble);
    this.#connection = acp
      .client({ name: 'throughline' })
      .onNotification('session/update', ({ params }) => {
        this.#turns.get(params.sessionId)?.update(params.update);
      })
      .onRequest('session/request_permission', async ({ params, signal }) => {
        const optionId = await this.#turns.get(params.sessionId)?.permission(params, signal);
        return {
          outcome:
            optionId === undefined ? { outcome: 'cancelled' } : { outcome: 'selected', optionId },
        };
      })
      .connect(this.#process.stream);
    this.#capabilities = this.#initialize();
  }

  get alive(): boolean {
    return !this.#ending && !this.#connection.signal.aborted;
  }

  end(reason: string): void {
    this.#ending = true;
    this.#process.end(reason);
    this.#connection.close();
  }

  async open(known: string | undefined): Promise<AgentSession> {
    const capabilities = await this.#capabilities;
    const setup: acp.NewSessionRequest = { cwd: this.#cwd, mcpServers: [] };
    const id =
      known !== undefined && (await this.#load(capabilities, { ...setup, sessionId: known }))
        ? known
        : (await this.#ask(this.#connection.agent.request('session/new', setup))).sessionId;
    this.#opened.add(id);
    return { id, prompt: (...args) => this.#prompt(id, ...args) };
  }

  async #initialize(): Promise<acp.AgentCapabilities> {
    const late = `The agent did not answer within ${START_MS / 1000} s. Does it speak the Agent Client Protocol?`;
    const timer = setTimeout(() => this.end(late), START_MS);
    try {
      const { protocolVersion, agentCapabilities } = await this.#ask(
        this.#connection.agent.request('initialize', { protocolVersion: acp.PROTOCOL_VERSION }),
      );
      if (protocolVersion === acp.PROTOCOL_VERSION) return agentCapabilities ?? {};
      throw new Error(
        `The agent speaks version ${protocolVersion} of the Agent Client Protocol, not ${acp.PROTOCOL_VERSION}.`,
      );
    } catch (error) {
      this.end(toInfo(error).message);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #load(can: acp.AgentCapabilities, params: acp.LoadSessionRequest): Promise<boolean> {
    if (this.#opened.has(params.sessionId)) return true;
    const method = can.sessionCapabilities?.resume
      ? 'session/resume'
      : can.loadSession && 'session/load';
    if (!method) return false;
    return this.#connection.agent.request(method, params).then(
      () => true,
      () => false,
    );
  }

  async #prompt(
    sessionId: string,
    parts: readonly TextPart[],
    listener: TurnListener,
    stop: AbortSignal,
  ): Promise<acp.StopReason> {
    const { agent } = this.#connection;
    let timer: NodeJS.Timeout | undefined;
    this.#turns.set(sessionId, listener);
    const params: acp.PromptRequest = { sessionId, prompt: [...parts] };
    const reply = this.#ask(agent.request('session/prompt', params));
    const stopListening = onAbort(stop, () => {
      agent.notify('session/cancel', { sessionId }).catch(ignore);
      // Stop must stop, even an agent that will not listen.
      timer = setTimeout(() => this.end('The agent was ended: it ignored a stop.'), STOP_MS);
    });
    try {
      return (await reply).stopReason;
    } finally {
      stopListening();
      clearTimeout(timer);
      this.#turns.delete(sessionId);
    }
  }

  /** Words a failure for the transcript. */
  async #ask<Result>(request: Promise<Result>): Promise<Result> {
    try {
      const result = await request;
      if (!result) throw new Error('it gave an empty answer.');
      return result;
    } catch (error) {
      if (this.#connection.signal.aborted) throw await this.#process.ended;
      const data = error instanceof acp.RequestError && error.data;
      const detail = data ? ` ${JSON.stringify(data).slice(0, 500)}` : '';
      throw new Error(`The agent failed: ${toInfo(error).message}${detail}`, { cause: error });
    }
  }
}
