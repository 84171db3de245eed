import { childOf } from '../../src/shared/async.ts';
import { toInfo } from '../../src/shared/errors.ts';
import type { Agent } from '../agent/agent.ts';
import type { HostPrompt } from './prompts.ts';
import type { State } from './state.ts';
import { runTurn, type Notice } from './turn.ts';

const INTERRUPTED: Notice = {
  level: 'error',
  text: 'The server stopped during this turn. The prompt was not run again.',
};

/** Runs each session's prompts in order, one turn at a time. */
export class Scheduler {
  readonly #state: State;
  readonly #agent: Agent;
  readonly #mayStart: (session: string) => boolean;
  readonly #turns = new Map<string, { stop: AbortController; abandon: AbortController }>();

  constructor(state: State, agent: Agent, mayStart: (session: string) => boolean = () => true) {
    this.#state = state;
    this.#agent = agent;
    this.#mayStart = mayStart;
  }

  wakeAll(): void {
    for (const session of this.#state.prompts.sessionsWithWork()) this.wake(session);
  }

  /** If the session is idle, its next prompt has a row by the time this returns. */
  wake(session: string): void {
    if (this.#turns.has(session)) return;
    // The prompts stay in the database, where the next wake finds them.
    this.#drain(session).catch((error) => {
      console.error(`throughline: session ${session} is paused: ${toInfo(error).message}`);
    });
  }

  /** Stops the turn that runs now. Queued prompts go on. */
  stop(session: string): void {
    this.#turns.get(session)?.stop.abort();
  }

  abandon(session: string): void {
    this.#turns.get(session)?.abandon.abort();
  }

  /** Leaves the database as a crash would, for the next start to put in order. */
  close(): void {
    for (const session of this.#turns.keys()) this.abandon(session);
  }

  async #drain(session: string): Promise<void> {
    const { prompts, sessions } = this.#state;
    let abandoned = false;
    try {
      for (let prompt; (prompt = prompts.next(session));) {
        if (prompt.state === 'begun') {
          this.#finish(session, prompt, INTERRUPTED);
          continue;
        }
        if (!this.#mayStart(session)) return;
        const abandon = new AbortController();
        const stop = childOf(abandon.signal);
        this.#turns.set(session, { stop, abandon });
        if (prompt.state === 'queued') this.#show(session, prompt);
        sessions.flag(session, 'running', true);
        const signals = { stop: stop.signal, abandon: abandon.signal };
        const ending = await runTurn(this.#state, this.#agent, session, prompt, signals);
        abandoned = abandon.signal.aborted;
        if (abandoned) return;
        this.#finish(session, prompt, ending);
      }
    } finally {
      this.#turns.delete(session);
      if (!abandoned) sessions.flag(session, 'running', false);
    }
  }

  #show(session: string, { id, parts, sender }: HostPrompt): void {
    const { db, prompts, rows, sessions } = this.#state;
    db.transaction(() => {
      prompts.advance(session, id, 'shown');
      rows.add(session, { role: 'user', parts, sender, promptId: id });
      sessions.touch(session, parts.map(({ text }) => text).join('\n'));
    });
  }

  #finish(session: string, prompt: HostPrompt, ending: Notice | undefined): void {
    const { db, prompts, rows, sessions } = this.#state;
    db.transaction(() => {
      rows.settle(session, { crashed: ending === INTERRUPTED });
      if (ending) rows.notice(session, ending.level, ending.text);
      prompts.advance(session, prompt.id, 'done');
      sessions.touch(session);
    });
  }
}
