import { deferred, ignore } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { Json, Part } from '../../../src/shared/model.ts';
import type { RunResult, Turn, TurnOutcome } from '../agent.ts';
import { INTERRUPTED } from '../records/leases.ts';
import type { TakenPrompt } from '../records/prompts.ts';
import type { Wait } from '../records/requests.ts';
import type { Share } from '../users.ts';
import { AgentSession, named, type SessionAccess } from './agent-session.ts';
import { RowDraft, type NewRow } from './draft.ts';
import type { Heartbeat } from './heartbeat.ts';
import type { EndedTurn } from './reports.ts';
import type { SessionWriter } from './session-writer.ts';

/** How long an agent may take to end its turn after an abort, before the turn is ended for it. */
const GRACE_MS = 15_000;
const TITLE_CHARS = 60;

type NoticePart = Extract<Part, { type: 'notice' }>;

/** How a turn ends, and what the transcript says of it. */
interface Ending {
  readonly outcome: TurnOutcome;
  readonly notice?: NoticePart;
  readonly error?: unknown;
}

const notice = (level: NoticePart['level'], text: string): NoticePart => ({
  type: 'notice',
  level,
  text,
});

export const STOPPED: Ending = { outcome: 'stopped', notice: notice('info', 'Stopped.') };
export const SHUT_DOWN: Ending = { outcome: 'interrupted', notice: notice('error', INTERRUPTED) };
export const UNSAVED: Ending = {
  outcome: 'interrupted',
  notice: notice(
    'error',
    'The server could not save for some time, so this turn was stopped. The prompt was not run again.',
  ),
};
const DELAYED = notice('warning', 'The server could not save for a moment. Nothing was lost.');
const SILENT = notice('info', 'The agent ended its turn without a reply.');
const FAILED = notice('error', 'The agent failed. The server has logged why.');

/** Gives one prompt to the agent, at most once, and records that it has ended or waits. */
export class RunningTurn {
  readonly promptId: string;
  /** Resolves when the prompt has its row, or the first attempt at that has failed. */
  readonly shown: Promise<void>;
  readonly ended: Promise<void>;
  readonly agentSession: AgentSession;
  readonly #access: SessionAccess;
  readonly #writer: SessionWriter;
  readonly #heartbeat: Heartbeat;
  readonly #prompt: TakenPrompt;
  readonly #reply: Share;
  readonly #abort = new AbortController();
  readonly #shown = deferred();
  readonly #ended = deferred();
  readonly #givenUp = deferred();
  #grace: NodeJS.Timeout | undefined;
  #reason: Ending | undefined;
  #delayed = false;
  #stage: 'starting' | 'running' | 'ended' = 'starting';

  constructor(access: SessionAccess, heartbeat: Heartbeat, prompt: TakenPrompt) {
    this.promptId = prompt.id;
    this.shown = this.#shown.promise;
    this.ended = this.#ended.promise;
    this.#access = access;
    this.#writer = access.writer;
    this.#heartbeat = heartbeat;
    this.#prompt = prompt;
    const { owner } = access.writer.session;
    this.#reply = access.context.users.replies.share(owner, () => this.#outgrown());
    this.agentSession = new AgentSession(access, this.#reply);
  }

  /** `report` hears of its end, unless it only waits. Rejects with `gone` if the session is lost. */
  async run(report: (turn: EndedTurn) => Promise<void>): Promise<void> {
    try {
      const ended = await this.#run();
      // Followers hear what was told before they hear that the turn is over.
      await this.agentSession.told();
      if (ended) await report(ended);
    } catch (error) {
      // The agent has done its work, though its session has been deleted or taken over.
      if (this.#stage !== 'starting') {
        await report({
          session: this.#writer.session,
          promptId: this.promptId,
          outcome: 'stopped',
        });
      }
      throw error;
    } finally {
      clearTimeout(this.#grace);
      this.#reply.end();
      this.#ended.resolve();
    }
  }

  async #run(): Promise<EndedTurn | undefined> {
    const { runner } = this.#access.context;
    const { stopped, refusal } = this.#prompt;
    const writer = this.#writer;
    // With nothing to get ready, one commit both shows the prompt and begins it.
    if (!runner.ready) writer.change().fields.begin = this.promptId;
    const rowId = await this.#show().finally(this.#shown.resolve);
    if (stopped) this.abort(STOPPED);
    if (refusal) this.abort(failure(refusal));

    let result = await this.#attempt((turn) => runner.ready?.(turn));
    // The agent has not had the prompt, so it can wait for the next node.
    if (runner.ready && this.#reason === SHUT_DOWN) {
      writer.endRows();
      writer.endAsks();
      return undefined;
    }
    if (!result.ending && !this.#abort.signal.aborted) {
      if (runner.ready) writer.change().fields.begin = this.promptId;
      await this.#stillHeld();
      this.#stage = 'running';
      result = await this.#attempt((turn) => runner.run(turn));
    }
    this.#stage = 'ended';
    if (result.asked?.length) return this.#leaveWaiting(result.asked);
    const { outcome, error } = await this.#finish(this.#reason ?? result.ending);
    return { session: writer.session, promptId: this.promptId, rowId, outcome, error };
  }

  /** Asks the agent to stop. The turn will end with `reason`. */
  abort(reason: Ending): void {
    if (this.#reason || this.#stage === 'ended') return;
    // An agent that has not started has done nothing unseen, so its prompt can wait for the store.
    if (reason === UNSAVED && this.#stage === 'starting') return;
    this.#reason = reason;
    this.#grace = setTimeout(() => this.abandon(), GRACE_MS).unref();
    this.#abort.abort();
  }

  /** Ends the turn without waiting for the agent, which can write no more. */
  abandon(): void {
    this.#abort.abort();
    this.agentSession.revoke();
    this.#givenUp.resolve();
  }

  /** A commit has failed. */
  noteDelay(): void {
    this.#delayed ||= this.#stage === 'running';
    this.#shown.resolve();
  }

  async #show(): Promise<string> {
    const { id, parts, data, sender, replaces } = this.#prompt;
    const ui: Json | undefined = data?.ui === undefined ? undefined : { ui: data.ui };
    const rowId =
      this.#prompt.rowId ?? this.#add({ role: 'user', parts, data: ui, sender, promptId: id });
    const text = parts.map((part) => (part.type === 'text' ? part.text : '')).join('\n');
    const title = toTitle(text.trim() || (parts.find((part) => part.type === 'file')?.name ?? ''));
    const show = { id, rowId, title: title || undefined, replaces: replaces?.rowId };
    Object.assign(this.#writer.change().fields, { show, touch: true });
    await this.#writer.saved();
    return rowId;
  }

  async #leaveWaiting(asked: Wait['asked']): Promise<undefined> {
    const writer = this.#writer;
    writer.endRows(new Set(asked.map(({ rowId }) => rowId)));
    writer.endAsks();
    // Answers are written into these rows, so no commit that may be repeated must hold them.
    await writer.saved();
    const wait = { promptId: this.promptId, asked };
    Object.assign(writer.change().fields, { wait, touch: true, replied: true });
    await writer.saved();
  }

  async #finish(given: Ending | undefined): Promise<Ending> {
    const writer = this.#writer;
    const spoke = this.agentSession.spoke || this.#prompt.answers !== undefined;
    const ending = given ?? { outcome: 'finished', notice: spoke ? undefined : SILENT };
    writer.endRows();
    writer.endAsks(given ? undefined : this.#abort.signal);
    if (this.#delayed && ending !== UNSAVED) this.#add({ role: 'system', parts: [DELAYED] });
    if (ending.notice) this.#add({ role: 'system', parts: [ending.notice] });
    Object.assign(writer.change().fields, { finish: this.promptId, touch: true, replied: true });
    await writer.saved();
    return ending;
  }

  /** The user's running turns have written too much, and this one the most. */
  #outgrown(): void {
    const { replyBytes } = this.#access.context.limits;
    const message = `This turn was stopped, because a user's running turns may write ${replyBytes} bytes together (limits.replyBytes).`;
    this.#reply.end();
    // This is called while a commit is gathered, which the agent must not write into.
    queueMicrotask(() => {
      if (this.#stage === 'ended') return;
      this.abort(failure(new ThroughlineError('limit', message)));
      this.abandon();
    });
  }

  /**
   * Waits until it is certain that this node still holds the session. If the process was paused,
   * another node may have taken it over, and only a further commit shows that.
   */
  async #stillHeld(): Promise<void> {
    await this.#writer.saved();
    while (!this.#heartbeat.fresh) {
      // A failure is logged, and the next round tries again.
      await this.#heartbeat.renew().catch(ignore);
      await this.#writer.change().saved.promise;
    }
  }

  /** Resolves an ending if the agent fails, and what it has asked if it waits. */
  async #attempt(
    act: (turn: Turn) => Promise<RunResult | void> | undefined,
  ): Promise<{ ending?: Ending; asked?: Wait['asked'] }> {
    const { id, parts, options, data, answers } = this.#prompt;
    const { signal } = this.#abort;
    if (signal.aborted) return {};
    try {
      const prompt = { id, parts, options, data };
      const acting = act({ session: this.agentSession, prompt, answers, signal });
      const { failed, waitsFor } = (await Promise.race([acting, this.#givenUp.promise])) ?? {};
      if (failed) return { ending: { outcome: 'failed' } };
      return { asked: waitsFor?.map(({ rowId, request }) => ({ rowId, request: named(request) })) };
    } catch (error) {
      // Throwing is how most agents obey an abort.
      if (!signal.aborted) this.agentSession.report(error);
      return { ending: failure(error) };
    }
  }

  #add(row: NewRow): string {
    const draft = RowDraft.add(row, { changed: (changed) => this.#writer.rowChanged(changed) });
    draft.end();
    return draft.id;
  }
}

function failure(error: unknown): Ending {
  const shown = error instanceof ThroughlineError ? notice('error', error.message) : FAILED;
  return { outcome: 'failed', notice: shown, error };
}

export function toTitle(prompt: string): string {
  const [line = ''] = prompt
    .trimStart()
    .slice(0, 1000)
    .split(/[\r\n]/, 1);
  const characters = Array.from(new Intl.Segmenter().segment(line.trim()), (c) => c.segment);
  const cut = characters.length > TITLE_CHARS;
  return characters.slice(0, TITLE_CHARS).join('') + (cut ? '…' : '');
}
