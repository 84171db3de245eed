import { onAbort } from '../../../src/shared/async.ts';
import type { Answer, PendingRequest } from '../../../src/shared/model.ts';
import type { Write } from '../records/commit.ts';
import type { AgentState, SessionKey } from '../records/sessions.ts';
import type { RowDraft } from './draft.ts';
import { Unsaved } from './unsaved.ts';

/** With more than this gathered, an agent waits for the commit. */
const FULL_CHARS = 512 * 1024;
const FULL_ROWS = 100;

interface Ask {
  readonly signal: AbortSignal;
  close(answer?: Answer): void;
}

/** Gathers what is written to one session until it is committed, and keeps what is still open. */
export class SessionWriter {
  readonly session: SessionKey;
  /** Undefined until the session has been read. */
  agentState: AgentState | undefined;
  readonly #requestCommit: (unsaved: Unsaved) => void;
  readonly #openRows = new Set<RowDraft>();
  readonly #asks = new Map<string, Ask>();
  #unsaved: Unsaved | undefined;
  #saving: Unsaved | undefined;
  /** The revision that the last commit made, unless one has failed since. */
  #rev: number | undefined;

  constructor(session: SessionKey, requestCommit: (unsaved: Unsaved) => void) {
    this.session = session;
    this.#requestCommit = requestCommit;
  }

  get hasUnsaved(): boolean {
    return this.#unsaved !== undefined;
  }

  /** Whether it needs the session: to commit, for a row that streams, or for an answer. */
  get busy(): boolean {
    return Boolean(this.#unsaved ?? this.#saving) || this.#openRows.size + this.#asks.size > 0;
  }

  get full(): boolean {
    const drafts = [...(this.#unsaved?.drafts ?? [])];
    const chars = drafts.reduce((sum, draft) => sum + draft.unsavedChars, 0);
    return drafts.length > FULL_ROWS || chars > FULL_CHARS;
  }

  /** Asks for a commit, by `HeldSession.#written`, and gives the changes that go into it. */
  change(): Unsaved {
    const unsaved = (this.#unsaved ??= new Unsaved());
    this.#requestCommit(unsaved);
    return unsaved;
  }

  /** Resolves once all that was written so far is committed. */
  async saved(): Promise<void> {
    await (this.#unsaved ?? this.#saving)?.saved.promise;
  }

  rowChanged(draft: RowDraft): void {
    this.change().drafts.add(draft);
    if (draft.open) this.#openRows.add(draft);
    else this.#openRows.delete(draft);
  }

  ask(request: PendingRequest, signal: AbortSignal): Promise<Answer | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const close = (answer?: Answer): void => {
        stopListening();
        this.#asks.delete(request.id);
        this.change().requests.set(request.id, undefined);
        resolve(answer);
      };
      const stopListening = onAbort(signal, () => close());
      this.#asks.set(request.id, { signal, close });
      this.change().requests.set(request.id, request);
      Object.assign(this.change().fields, { touch: true, replied: true });
    });
  }

  answered(id: string, answer: Answer): void {
    this.#asks.get(id)?.close(answer);
  }

  /** Ends the streaming rows. Their open tool calls are stopped, unless the row is `spared`. */
  endRows(spared?: ReadonlySet<string>): void {
    for (const draft of this.#openRows) {
      if (spared?.has(draft.id)) draft.end();
      draft.cutOff();
      // The row of an agent that was given up on no longer reports its own changes.
      this.rowChanged(draft);
    }
  }

  /** Withdraws the requests: all, or those that wait on `signal`. */
  endAsks(signal?: AbortSignal): void {
    for (const ask of this.#asks.values()) if (!signal || ask.signal === signal) ask.close();
  }

  /** Takes the state that the store has, except for what is about to be written over it. */
  adopt(stored: AgentState): void {
    const memory = this.#unsaved?.fields.memory;
    this.agentState = memory === undefined ? stored : { ...stored, memory };
  }

  /** Hands over what has gathered, unless the last write is still under way. */
  take(lease: string): Write | undefined {
    if (!this.#unsaved || this.#saving) return undefined;
    const write = this.#unsaved.toWrite({ session: this.session, lease, rev: this.#rev });
    [this.#saving, this.#unsaved] = [this.#unsaved, undefined];
    return write;
  }

  committed(rev: number): void {
    this.#saving?.saved.resolve();
    this.#saving = undefined;
    this.#rev = rev;
  }

  /** The commit may or may not have happened, so it goes into the next one. */
  failed(): void {
    if (this.#saving) this.change().inherit(this.#saving);
    this.#saving = this.#rev = undefined;
  }

  /** Nothing more will be committed. */
  giveUp(error: Error): void {
    this.endAsks();
    for (const unsaved of [this.#saving, this.#unsaved]) unsaved?.saved.reject(error);
  }
}
