import { isDeepStrictEqual } from 'node:util';
import { abortable, Queue } from '../../../src/shared/async.ts';
import { ThroughlineError, toInfo } from '../../../src/shared/errors.ts';
import type { Json, Setting } from '../../../src/shared/model.ts';
import type { RunnerSession, Turn } from '../../host/agent.ts';
import { Attachments } from './attachments.ts';
import { recall, type Memory } from './memory.ts';
import { isUnattended, startingMode } from './modes.ts';
import { loadMethod, OpenSession, type SessionOwner } from './open-session.ts';
import type { Peer } from './peer.ts';

/** Claude Code keeps a process of about 210 MB for each open session. */
const IDLE_MS = 15 * 60_000;

const FORGOT =
  'The agent could not load this session, so it goes on without knowing the earlier messages.';
const RETRY = 'Try again';
const AFRESH = 'Go on without the earlier messages';

/** The agent may still have the session, so its id must be kept. */
class LoadFailure extends ThroughlineError {}

/** One of the Host's sessions: opens it in the agent when it is needed, and closes it when idle. */
export class Conversation implements SessionOwner {
  session: RunnerSession;
  readonly #peer: () => Peer;
  readonly #initialMode: string | undefined;
  /** Opening, configuring and closing happen one at a time. */
  readonly #steps = new Queue();
  readonly #attachments = new Attachments();
  #memory: Memory;
  #open: OpenSession | undefined;
  #idle: NodeJS.Timeout | undefined;
  #inTurn = false;
  #forgotten = false;

  constructor(session: RunnerSession, peer: () => Peer, initialMode: string | undefined) {
    this.#initialMode = initialMode;
    this.session = session;
    this.#peer = peer;
    this.#memory = recall(session.memory);
  }

  async ready({ signal }: Turn): Promise<void> {
    await this.#openForTurn(signal);
  }

  async run({ prompt, signal }: Turn): Promise<void> {
    this.#inTurn = true;
    try {
      const open = await this.#openForTurn(signal);
      await open.peer.keepAlive(async () => {
        const agent = await open.peer.greeting();
        const blocks = await this.#attachments.toBlocks(prompt.parts, this.session, agent);
        const before = this.#memory.id;
        if (open.id !== before) {
          await this.#remember({ id: open.id });
          if (before !== undefined) open.recorder.notice('info', FORGOT);
        }
        signal.throwIfAborted();
        await open.prompt(blocks, signal);
      });
    } catch (error) {
      // After a stop, the Host writes its own notice, so the agent's error is dropped.
      if (!signal.aborted) throw error;
    } finally {
      this.#inTurn = false;
      this.touch();
    }
  }

  /** Opens the session, so that its settings and commands are known before any prompt. */
  async prepare(): Promise<void> {
    await this.#steps.run(() => this.#ensureOpen(false));
  }

  configure(id: string, value: string): Promise<void> {
    return this.#steps.run(async () => {
      const open = await this.#ensureOpen(false);
      if (!offers(open.settings, id, value)) {
        throw new ThroughlineError('invalid', `The agent offers no "${value}" for "${id}".`);
      }
      await open.choose(id, value);
      await this.#publish(open.settings);
    });
  }

  /** The agent's id for the session, if it has one. */
  get agentId(): string | undefined {
    return this.#memory.id ?? this.#open?.id;
  }

  /** The session is deleted, or the server is stopping. */
  async forget(): Promise<void> {
    this.#forgotten = true;
    clearTimeout(this.#idle);
    await Promise.all([this.#open?.close(), this.#attachments.remove()]);
  }

  touch(): void {
    if (this.#forgotten) return;
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => void this.#steps.run(() => this.#closeIfIdle()), IDLE_MS).unref();
  }

  settingsChanged(settings: readonly Setting[]): void {
    // While it opens, the agent reports defaults that the user's choices are about to replace.
    if (!this.#open) return;
    this.#publish(settings).catch((error) => {
      console.error(`throughline: a session's settings were not saved: ${toInfo(error).message}`);
    });
  }

  async #openForTurn(signal: AbortSignal): Promise<OpenSession> {
    for (let afresh = false; ;) {
      try {
        return await abortable(
          this.#steps.run(() => this.#ensureOpen(afresh)),
          signal,
        );
      } catch (error) {
        if (!(error instanceof LoadFailure)) throw error;
        afresh = await this.#askAfresh(error.message, signal);
      }
    }
  }

  async #askAfresh(cause: string, signal: AbortSignal): Promise<boolean> {
    const text = `The agent could not load this session.\n${cause}`;
    const options = [{ label: RETRY }, { label: AFRESH }];
    const answer = await this.session.ask(
      { type: 'question', questions: [{ id: 'load', text, options }] },
      signal,
    );
    if (answer?.type !== 'question') throw new ThroughlineError('host-error', text);
    return answer.answers['load']?.[0] === AFRESH;
  }

  async #ensureOpen(afresh: boolean): Promise<OpenSession> {
    const before = this.#open;
    if (before?.alive && (before.peer.usable || before.busy)) return before;
    this.#open = undefined;
    void before?.close();
    const open = new OpenSession(this.#peer(), this);
    return open.peer.keepAlive(async () => {
      await open.peer.capabilities();
      const { id } = this.#memory;
      const loaded =
        id !== undefined &&
        !afresh &&
        (await open.load(id).catch((error) => {
          throw new LoadFailure('host-error', toInfo(error).message);
        }));
      if (!loaded) await open.create();
      await this.#restoreSettings(open);
      await this.#startAsking(open).catch((error) => {
        void open.close();
        throw error;
      });
      this.#open = open;
      if (this.#forgotten) void open.close();
      this.touch();
      await this.#publish(open.settings);
      return open;
    });
  }

  async #restoreSettings(open: OpenSession): Promise<void> {
    for (const [id, value] of Object.entries(this.#memory.settings ?? {})) {
      const setting = open.settings.find((offered) => offered.id === id);
      if (!setting || setting.value === value) continue;
      try {
        await open.choose(id, value);
      } catch (error) {
        const text = `${setting.name} is now "${setting.value}", not "${value}".`;
        open.recorder.notice('warning', `${text} ${toInfo(error).message}`);
      }
    }
  }

  async #startAsking(open: OpenSession): Promise<void> {
    const mode = open.settings.find(({ category }) => category === 'mode');
    if (!mode) return;
    const { settings, startedAsking } = this.#memory;
    if (settings?.[mode.id] === mode.value && (startedAsking || !isUnattended(mode.value))) return;
    const wanted = startingMode(mode, this.#initialMode);
    if (wanted !== mode.value) await open.choose(mode.id, wanted);
  }

  async #publish(settings: readonly Setting[]): Promise<void> {
    this.session.project('settings', settings as unknown as Json);
    await this.#remember({
      settings: Object.fromEntries(settings.map(({ id, value }) => [id, value])),
      startedAsking: true,
    });
  }

  async #remember(change: Memory): Promise<void> {
    const before = this.#memory;
    const memory = { ...before, ...change };
    if (isDeepStrictEqual(memory, before)) return;
    this.#memory = memory;
    try {
      await this.session.remember(memory);
    } catch (error) {
      // Without this, the next turn would see no change and not save it again.
      if (this.#memory === memory) this.#memory = before;
      throw error;
    }
  }

  async #closeIfIdle(): Promise<void> {
    const open = this.#open;
    if (!open?.alive) return;
    const canReopen = this.#memory.id !== open.id || loadMethod(await open.peer.capabilities());
    if (this.#inTurn || open.busy) this.touch();
    else if (canReopen) await open.close();
  }
}

function offers(settings: readonly Setting[], id: string, value: string): boolean {
  return settings.some((s) => s.id === id && s.options.some((option) => option.value === value));
}
