import { Bell, deferred, ignore, onAbort } from '../../shared/async.ts';
import { hasCode, ThroughlineError, type ErrorInfo } from '../../shared/errors.ts';
import type { Prompt, PromptPart, Row } from '../../shared/model.ts';
import type { Intake } from '../../shared/protocol.ts';
import { backoffMs, deadline, sleep, type Runtime } from '../../shared/runtime.ts';
import type { Delivery, SessionSummary } from '../connection/contract.ts';
import type { OutboxStore } from '../storage/outbox-store.ts';
import { Courier, type Channel } from './courier.ts';
import { Creations } from './creations.ts';
import {
  inState,
  isOnItsWay,
  isUnsent,
  isWithHost,
  nextStep,
  retried,
  type Entry,
} from './entry.ts';
import { Prompts } from './prompts.ts';

const WRITE_LIMIT_MS = 20_000;

export interface OutboxContext {
  readonly runtime: Runtime;
  readonly signal: AbortSignal;
  readonly store: OutboxStore;
  readonly provisionalRows: boolean;
  /** The Host has freshly accepted a prompt of this session. */
  accepted(sessionId: string): void;
  created(summary: SessionSummary): void;
  promptsChanged(sessionId: string): void;
  creationsChanged(): void;
}

/** Prompts on their way to the Host. None is lost, and none is sent twice unless that is safe. */
export class Outbox {
  readonly prompts: Prompts;
  readonly creations: Creations;

  readonly #context: OutboxContext;
  readonly #courier: Courier;
  readonly #channels = new Map<string, Channel>();
  /** The sessions whose prompts are being carried. Ringing cuts a wait between attempts short. */
  readonly #carrying = new Map<string, Bell>();
  /** Resolves once the stored prompts are read, or once that has failed for the first time. */
  readonly #firstLoad = deferred();
  #unsent: number | undefined;
  #stopping = false;
  #writesDone = 0;

  constructor(context: OutboxContext) {
    this.#context = context;
    this.prompts = new Prompts(context.store, (sessionId) => {
      this.#unsent = undefined;
      context.promptsChanged(sessionId);
      this.#carry(sessionId);
    });
    this.creations = new Creations(context.store, context.runtime, {
      created: (summary) => context.created(summary),
      changed: () => context.creationsChanged(),
    });
    this.#courier = new Courier(this.prompts, (sessionId) => context.accepted(sessionId));
  }

  get unsent(): number {
    return (this.#unsent ??= this.prompts.all().filter(isUnsent).length);
  }

  /** Reads the stored prompts, trying for as long as it takes. */
  async load(): Promise<void> {
    const { store, runtime, signal } = this.#context;
    for (let failures = 0; ; failures++) {
      const stored = await store.load().catch(ignore);
      if (stored && !signal.aborted) {
        // Creations first, so that no prompt finds its session missing.
        this.creations.restore(stored.creations);
        this.prompts.restore(stored.prompts);
      }
      this.#firstLoad.resolve();
      if (stored) return;
      await sleep(runtime, backoffMs(runtime, failures), signal);
    }
  }

  async requireAllSent(): Promise<void> {
    const known = await this.#inTime(this.#firstLoad.promise.then(() => this.prompts.complete()));
    if (known && this.unsent === 0) return;
    const count = known ? this.unsent : 'unknown, as the outbox cannot be read';
    throw new ThroughlineError('unsent-prompts', `Prompts that have not been sent: ${count}.`);
  }

  isOnItsWay(sessionId: string): boolean {
    return isOnItsWay(this.prompts.lane(sessionId));
  }

  add(sessionId: string, prompt: Prompt, intake: Intake): Promise<boolean> {
    return this.#inTime(
      this.#firstLoad.promise.then(() => this.prompts.add(sessionId, prompt, intake)),
    );
  }

  async retry(id: string, newId: string, edit: readonly PromptPart[] | undefined): Promise<void> {
    const entry = this.#withUser(id);
    const { record } = entry;
    if (!edit && record.state === 'waiting') return;
    entry.failures = 0;
    await this.#decide(
      entry,
      edit ? { ...inState(record, 'waiting'), id: newId, parts: edit } : retried(record, newId),
    );
  }

  async discard(id: string): Promise<void> {
    await this.#decide(this.#withUser(id), undefined);
  }

  /** Prompts leave only while their session is followed, so that no echo can be missed. */
  open(sessionId: string, channel: Channel): void {
    this.#channels.set(sessionId, channel);
    // It may be over already, if the latest page settled the last prompt of a session without tabs.
    onAbort(channel.signal, () => {
      if (this.#channels.get(sessionId) === channel) this.#channels.delete(sessionId);
    });
    this.#carrying.get(sessionId)?.ring();
    this.#carry(sessionId);
  }

  seen(sessionId: string, rows: readonly Row[]): void {
    for (const { promptId } of rows) {
      const entry = this.#find(sessionId, promptId);
      if (!entry) continue;
      entry.rowSeen = true;
      // One that a tab handed back has no route to look it up by, so its row must do.
      const provisional = this.#context.provisionalRows && !entry.durable && entry.record.route;
      if (provisional && entry.record.state === 'accepted') continue;
      this.#courier.learn(entry, provisional ? 'accepted' : 'stored');
    }
  }

  delivered(sessionId: string, promptId: string, delivery: Delivery | 'lost'): void {
    const entry = this.#find(sessionId, promptId);
    if (entry) this.#courier.learn(entry, delivery);
  }

  /** The session is deleted. Its prompts stop, and keep their text. */
  gone(sessionId: string, error: ErrorInfo): void {
    // Each change below leads back here, which for a long lane would overflow the stack.
    if (this.#stopping) return;
    this.#stopping = true;
    for (const entry of this.prompts.lane(sessionId)) {
      const { record } = entry;
      if (record.state === 'waiting') this.prompts.note(entry, inState(record, 'rejected', error));
      else if (isWithHost(entry)) this.prompts.note(entry, inState(record, 'uncertain', error));
    }
    this.#stopping = false;
  }

  /** The database was deleted under us. */
  saveAgain(): void {
    this.creations.saveAgain();
    this.prompts.saveAgain();
  }

  /** A fork of a session copies its rows, prompt ids and all. */
  #find(sessionId: string, promptId: string | undefined): Entry | undefined {
    const entry = promptId === undefined ? undefined : this.prompts.get(promptId);
    return entry?.record.sessionId === sessionId ? entry : undefined;
  }

  #withUser(id: string): Entry {
    const entry = this.prompts.get(id);
    if (!entry || isWithHost(entry)) throw tooLate();
    return entry;
  }

  async #decide(entry: Entry, next: Entry['record'] | undefined): Promise<void> {
    if (!(await this.#inTime(this.prompts.commit(entry, next)))) throw tooLate();
  }

  /** Gives up only on a queue that stands still: a write that is given up on may yet land. */
  async #inTime<T>(write: Promise<T>): Promise<T> {
    for (;;) {
      const done = this.#writesDone;
      try {
        const result = await deadline(this.#context.runtime, write, WRITE_LIMIT_MS, 'IndexedDB');
        this.#writesDone++;
        return result;
      } catch (error) {
        if (!hasCode(error, 'timeout') || done === this.#writesDone) throw error;
      }
    }
  }

  /** One step at a time for each session, across breaks too, which keeps its prompts in order. */
  #carry(sessionId: string): void {
    if (this.#carrying.has(sessionId) || !this.#channels.has(sessionId)) return;
    const { runtime, signal } = this.#context;
    const bell = new Bell();
    this.#carrying.set(sessionId, bell);

    const carry = async (): Promise<void> => {
      for (let setbacks = 0; ;) {
        const channel = this.#channels.get(sessionId);
        const step = channel && nextStep(this.prompts.lane(sessionId), channel.signal);
        if (!step) return void this.#carrying.delete(sessionId);
        // Its row may have come before the entry did, from a slow disk or back from a tab.
        const { record, rowSeen } = step.entry;
        const row =
          step.type === 'look-up' &&
          !rowSeen &&
          channel.freshRows().findLast(({ promptId }) => promptId === record.id);
        if (row) {
          this.seen(sessionId, [row]);
          continue;
        }
        const reopened = bell.next();
        if (await this.#courier.take(step, channel)) setbacks = 0;
        else await sleep(runtime, backoffMs(runtime, setbacks++), signal, reopened);
      }
    };
    // Not at once: the change that led here may be one of several.
    Promise.resolve().then(carry).catch(ignore);
  }
}

function tooLate(): ThroughlineError {
  return new ThroughlineError(
    'not-pending',
    'That prompt is with the Host, or has left the outbox.',
  );
}
