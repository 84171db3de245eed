import * as acp from '@agentclientprotocol/sdk';
import { abortable, ignore } from '../../../src/shared/async.ts';
import { ThroughlineError, toInfo } from '../../../src/shared/errors.ts';
import { explain, isNotFound } from './failures.ts';
import { startProcess, type AgentCommand, type AgentProcess } from './process.ts';

/** How long the agent has for any request but a prompt. */
const ANSWER_MS = 60_000;

const CAPABILITIES: acp.ClientCapabilities = {
  // Without this, Codex puts its warnings among its own words.
  session: { notices: {} },
  // Without this, Claude Code turns its question tool off.
  elicitation: { form: {} },
  // Without these, Claude Code wraps a command's output in Markdown.
  _meta: { terminal_output: true, terminal_output_delta: true },
};

type Send<Result> = (agent: acp.ClientContext) => Promise<Result>;

/** Hears what the agent says in one of its sessions. */
export interface SessionListener {
  update(update: acp.SessionUpdate): void;
  permission(
    request: acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.RequestPermissionOutcome>;
  elicit(
    request: acp.CreateElicitationRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.CreateElicitationResponse>;
  babble(line: string): void;
  /** The process has ended, and the session with it. */
  lost(): void;
}

/** One agent process, and the sessions that are open in it. */
export class Peer {
  readonly cwd: string;
  readonly #process: AgentProcess;
  readonly #connection: acp.ClientConnection;
  readonly #started: Promise<acp.InitializeResponse>;
  readonly #listeners = new Map<string, SessionListener>();
  /** Updates that came ahead of the answer which names their session. */
  readonly #early = new Set<acp.SessionNotification[]>();
  #authMethods: readonly acp.AuthMethod[] = [];
  #needs = 0;
  #retired = false;

  constructor(command: AgentCommand) {
    this.cwd = command.cwd;
    this.#process = startProcess(command, (line, sessionId) => {
      for (const [id, listener] of this.#listeners) {
        if (id === (sessionId ?? id)) listener.babble(line);
      }
    });
    this.#connection = acp
      .client({ name: 'throughline' })
      .onNotification('session/update', ({ params }) => {
        const listener = this.#listeners.get(params.sessionId);
        if (listener) listener.update(params.update);
        else for (const early of this.#early) early.push(params);
      })
      .onRequest('session/request_permission', async ({ params, signal }) => {
        const outcome = await this.#listeners.get(params.sessionId)?.permission(params, signal);
        return { outcome: outcome ?? { outcome: 'cancelled' } };
      })
      .onRequest('elicitation/create', async ({ params, signal }) => {
        const listener = 'sessionId' in params && this.#listeners.get(String(params.sessionId));
        return listener ? listener.elicit(params, signal) : { action: 'cancel' };
      })
      .connect(this.#process.stream);
    void this.#connection.closed.then(() => this.#loseSessions());
    this.#started = this.#initialize();
    // Whoever needs the agent hears of a failed start from `capabilities`.
    this.#started.catch(ignore);
  }

  /** Whether it takes more sessions. */
  get usable(): boolean {
    return !this.#retired && !this.#connection.signal.aborted;
  }

  get ended(): Promise<Error> {
    return this.#process.ended;
  }

  /** The agent's answer to `initialize`. */
  greeting(): Promise<acp.InitializeResponse> {
    return this.#started;
  }

  async capabilities(): Promise<acp.AgentCapabilities> {
    return (await this.#started).agentCapabilities ?? {};
  }

  /** Keeps the process for as long as `work` takes. */
  async keepAlive<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#needs++;
    try {
      return await work();
    } finally {
      this.#needs--;
      this.#endIfUnneeded();
    }
  }

  /** Takes no more sessions, and ends the process as soon as no turn runs in it. */
  retire(): void {
    this.#retired = true;
    this.#endIfUnneeded();
  }

  end(reason: string): void {
    this.#process.end(reason);
    this.#connection.close();
    this.#loseSessions();
  }

  async newSession(listener: SessionListener): Promise<acp.NewSessionResponse> {
    const early: acp.SessionNotification[] = [];
    this.#early.add(early);
    try {
      const created = await this.ask((agent) =>
        agent.request('session/new', { cwd: this.cwd, mcpServers: [] }),
      );
      this.listen(created.sessionId, listener);
      for (const { sessionId, update } of early) {
        if (sessionId === created.sessionId) listener.update(update);
      }
      return created;
    } finally {
      this.#early.delete(early);
    }
  }

  listen(sessionId: string, listener: SessionListener): void {
    this.#listeners.set(sessionId, listener);
  }

  unlisten(sessionId: string): void {
    this.#listeners.delete(sessionId);
  }

  /** Stops listening to a session, and has the agent free what it holds for it. */
  async closeSession(sessionId: string): Promise<void> {
    if (!this.#listeners.delete(sessionId)) return;
    this.#endIfUnneeded();
    if (!(await this.capabilities()).sessionCapabilities?.close) return;
    // If this fails, the memory goes with the process.
    await this.ask((agent) => agent.request('session/close', { sessionId })).catch(ignore);
  }

  /** Has the agent erase what it stored for a session, if it can. */
  async deleteSession(sessionId: string): Promise<void> {
    if (!(await this.capabilities()).sessionCapabilities?.delete) return;
    await this.ask((agent) => agent.request('session/delete', { sessionId })).catch((error) => {
      if (!isNotFound((error as Error).cause)) throw error;
    });
  }

  cancel(sessionId: string): void {
    // It fails only if the process has ended, which stops the turn too.
    this.#connection.agent.notify('session/cancel', { sessionId }).catch(ignore);
  }

  /** Takes as long as the turn does. */
  prompt(params: acp.PromptRequest): Promise<acp.PromptResponse> {
    return this.#send((agent) => agent.request('session/prompt', params));
  }

  /** Sends a request that must be answered in time, since the session's next step waits for it. */
  async ask<Result>(send: Send<Result>, hint = ''): Promise<Result> {
    const patience = new AbortController();
    const late = `The agent did not answer within ${ANSWER_MS / 1000} s. ${hint}`.trim();
    const timer = setTimeout(
      () => patience.abort(new ThroughlineError('timeout', late)),
      ANSWER_MS,
    );
    try {
      return await abortable(this.#send(send), patience.signal);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Words a failure for the user. The agent's own error is the `cause`. */
  async #send<Result>(send: Send<Result>): Promise<Result> {
    try {
      return await send(this.#connection.agent);
    } catch (error) {
      if (this.#connection.signal.aborted) throw await this.#process.ended;
      throw new ThroughlineError('host-error', explain(error, this.#authMethods), { cause: error });
    }
  }

  async #initialize(): Promise<acp.InitializeResponse> {
    try {
      const answer = await this.ask(
        (agent) =>
          agent.request('initialize', {
            protocolVersion: acp.PROTOCOL_VERSION,
            clientCapabilities: CAPABILITIES,
          }),
        'Does it speak the Agent Client Protocol?',
      );
      if (answer?.protocolVersion !== acp.PROTOCOL_VERSION) {
        throw new ThroughlineError(
          'host-error',
          `The agent speaks version ${answer?.protocolVersion} of the Agent Client Protocol, not ${acp.PROTOCOL_VERSION}.`,
        );
      }
      this.#authMethods = answer.authMethods ?? [];
      return answer;
    } catch (error) {
      this.end(toInfo(error).message);
      throw error;
    }
  }

  #endIfUnneeded(): void {
    if (this.#needs > 0 || (this.#listeners.size > 0 && !this.#retired)) return;
    this.end('The agent was ended.');
  }

  #loseSessions(): void {
    const listeners = [...this.#listeners.values()];
    this.#listeners.clear();
    for (const listener of listeners) listener.lost();
  }
}
