import { deferred, ignore } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { Part } from '../../../src/shared/model.ts';
import type { Turn } from '../agent.ts';
import { INTERRUPTED } from '../records/leases.ts';
import type { UnfinishedPrompt } from '../records/prompts.ts';
import { AgentSession } from './agent-session.ts';
import { RowDraft, type NewRow } from './draft.ts';
import type { HeldSession } from './held-session.ts';

/** How long an agent may take to end its turn after an abort, before the turn is ended for it. */
const GRACE_MS = 15_000;
const TITLE_CHARS = 60;

type NoticePart = Extract<Part, { type: 'notice' }>;

const notice = (level: NoticePart['level'], text: string): NoticePart => ({
  type: 'notice',
  level,
  text,
});

export const STOPPED = notice('info', 'Stopped.');
export const SHUT_DOWN = notice('error', INTERRUPTED);
export const UNSAVED = notice(
  'error',
  'The server could not save for some time, so this turn was stopped. The prompt was not run again.',
);
const DELAYED = notice('warning', 'The server could not save for a moment. Nothing was lost.');
const SILENT = notice('info', 'The agent ended its turn without a reply.');
const FAILED = notice('error', 'The agent failed. The server has logged why.');

/** Gives one prompt to the agent, at most once, and records how that ended. */
export class RunningTurn {
  readonly promptId: string;
  /** Resolves when the prompt has its row, or the first attempt at that has failed. */
  readonly begun: Promise<void>;
  readonly ended: Promise<void>;
  readonly agent: AgentSession;
  readonly #held: HeldSession;
  readonly #prompt: UnfinishedPrompt;
  readonly #abort = new AbortController();
  readonly #begun = deferred();
  readonly #ended = deferred();
  readonly #givenUp = deferred();
  #grace: NodeJS.Timeout | undefined;
  #reason: NoticePart | undefined;
  #delayed = false;
  #stage: 'starting' | 'running' | 'ended' = 'starting';

  constructor(held: HeldSession, prompt: UnfinishedPrompt) {
    this.promptId = prompt.id;
    this.begun = this.#begun.promise;
    this.ended = this.#ended.promise;
    this.#held = held;
    this.#prompt = prompt;
    this.agent = new AgentSession(held);
  }

  /** Rejects with `gone` if the session is lost. */
  run(): Promise<void> {
    return this.#run().finally(() => {
      clearTimeout(this.#grace);
      this.#ended.resolve();
    });
  }

  async #run(): Promise<void> {
    const held = this.#held;
    const { runner } = held.holder.context;
    // With nothing to get ready, one commit both shows the prompt and begins it.
    if (!runner.ready) held.change().fields.begin = this.promptId;
    await this.#show().finally(this.#begun.resolve);
    if (this.#prompt.stopped) this.abort(STOPPED);
    const { signal } = this.#abort;

    let failure = await this.#attempt((turn) => runner.ready?.(turn));
    // The agent has not had the prompt, so it can wait for the next node.
    if (runner.ready && this.#reason === SHUT_DOWN) return held.cutOff();
    if (!failure && !signal.aborted) {
      if (runner.ready) held.change().fields.begin = this.promptId;
      await this.#stillHeld();
      this.#stage = 'running';
      failure = await this.#attempt((turn) => runner.run(turn));
    }
    this.#stage = 'ended';

    const ending = this.#reason ?? failure;
    held.cutOff(ending ? undefined : signal);
    if (this.#delayed && ending !== UNSAVED) this.#add({ role: 'system', parts: [DELAYED] });
    if (ending || !this.agent.spoke) this.#add({ role: 'system', parts: [ending ?? SILENT] });
    Object.assign(held.change().fields, { finish: this.promptId, touch: true });
    await held.saved();
  }

  /** Asks the agent to stop. The turn will end with `reason`. */
  abort(reason: NoticePart): void {
    if (this.#reason || this.#stage === 'ended') return;
    // An agent that has not started has done nothing unseen, so its prompt can wait for the store.
    if (reason === UNSAVED && this.#stage === 'starting') return;
    this.#reason = reason;
    this.#grace = setTimeout(() => this.abandon(), GRACE_MS).unref();
    this.#abort.abort();
  }

  /** Ends the turn without waiting for the agent, which can write no more. */
  abandon(): void {
    this.agent.revoke();
    this.#abort.abort();
    this.#givenUp.resolve();
  }

  /** A commit has failed. */
  noteDelay(): void {
    this.#delayed ||= this.#stage === 'running';
    this.#begun.resolve();
  }

  #show(): Promise<void> {
    const { id, parts, sender, replaces } = this.#prompt;
    const rowId = this.#prompt.rowId ?? this.#add({ role: 'user', parts, sender, promptId: id });
    const text = parts.map((part) => (part.type === 'text' ? part.text : '')).join('\n');
    const title = toTitle(text.trim() || (parts.find((part) => part.type === 'file')?.name ?? ''));
    const show = { id, rowId, title, replaces: replaces?.rowId };
    Object.assign(this.#held.change().fields, { show, touch: true });
    return this.#held.saved();
  }

  /**
   * Waits until it is certain that this node still holds the session. If the process was paused,
   * another node may have taken it over, and only a further commit shows that.
   */
  async #stillHeld(): Promise<void> {
    const held = this.#held;
    await held.saved();
    while (!held.holder.heartbeat.fresh) {
      // A failure is logged, and the next round tries again.
      await held.holder.heartbeat.renew().catch(ignore);
      await held.change().saved.promise;
    }
  }

  /** Resolves the notice to show if the agent fails, and undefined otherwise. */
  async #attempt(act: (turn: Turn) => Promise<void> | undefined): Promise<NoticePart | undefined> {
    const { onError } = this.#held.holder.context;
    const { id, parts, options } = this.#prompt;
    const { signal } = this.#abort;
    if (signal.aborted) return undefined;
    try {
      const acting = act({ session: this.agent, prompt: { id, parts, options }, signal });
      await Promise.race([acting, this.#givenUp.promise]);
      return undefined;
    } catch (error) {
      // Throwing is how most agents obey an abort.
      if (!signal.aborted) onError(error, `the agent failed in session ${this.agent.id}`);
      return error instanceof ThroughlineError ? notice('error', error.message) : FAILED;
    }
  }

  #add(row: NewRow): string {
    const draft = new RowDraft(row, (changed) => this.#held.rowChanged(changed));
    draft.end();
    return draft.id;
  }
}

function toTitle(prompt: string): string {
  const [line = ''] = prompt
    .trimStart()
    .slice(0, 1000)
    .split(/[\r\n]/, 1);
  const characters = Array.from(new Intl.Segmenter().segment(line.trim()), (c) => c.segment);
  const cut = characters.length > TITLE_CHARS;
  return characters.slice(0, TITLE_CHARS).join('') + (cut ? '…' : '');
}
