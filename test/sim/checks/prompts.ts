import type { HostRow, Prompt } from '../../../src/shared/model.ts';
import type { TabProcess } from '../browser/browser.ts';
import type { ModelHost } from '../host/host.ts';
import type { Scheduler } from '../scheduler.ts';
import type { ErrandLedger } from './errands.ts';
import type { Identities, Owner } from './identities.ts';

/** What became of one text that the user typed. Its id may change, so the text is its name. */
export interface Typed {
  readonly text: string;
  readonly sessionId: string;
  readonly owner: Owner;
  /** The session's prompts that were saved before this one was typed. */
  readonly after: readonly Typed[];
  /** `send` resolved, and said so. */
  saved: boolean;
  /** The user asked to discard it, or to edit it into another. */
  givenUp: boolean;
  retries: number;
  runs: number;
  /** Whether a Host has ever taken it. */
  taken: boolean;
  /** It has left while the disk did not have it. */
  leftUnsaved?: boolean;
  /** The holds on it that have resolved, and that nobody has asked to end. */
  readonly holds: Set<object>;
  /** Counts the user's decisions about it, each of which ends every hold. */
  decisions: number;
  /** The cookie's number when its tab last loaded or came into view. */
  readonly cookie: number;
  /** It has one file, of this many bytes. No two have the same size. */
  fileBytes?: number;
  /** The row of the prompt that it is to replace on the Host. */
  replaces?: string;
  /** The key of the newest row that the user had been shown when they aimed it there. */
  shownUpTo?: string;
  /** The user was told that it is out of the Host's queue. */
  withdrawn?: boolean;
  /** Whether a tab has shown it since the faults stopped. */
  found?: boolean;
}

export function textOf({ parts }: { parts: readonly any[] }): string {
  return parts[0].text;
}

export function isOwed({ saved, givenUp, runs }: Typed): boolean {
  return saved && !givenUp && runs === 0;
}

/** What the user asked of agents, held against what the Hosts get. */
export class PromptLedger {
  readonly typed = new Map<string, Typed>();
  /** The outbox's committed prompts, by their database and key. */
  readonly onDisk = new Map<string, Prompt>();
  /** By session, the highest key that a tab showed when the user pressed Stop. */
  readonly #stopsSeen = new Map<string, string>();
  readonly #sim: Scheduler;
  readonly #identities: Identities;
  readonly #errands: ErrandLedger;

  constructor(sim: Scheduler, identities: Identities, errands: ErrandLedger) {
    this.#sim = sim;
    this.#identities = identities;
    this.#errands = errands;
  }

  /** An edit takes the place of the prompt that it `edits`. */
  type(tab: TabProcess, sessionId: string, edits?: Typed): Typed {
    const text = `p${this.typed.size + 1}`;
    const owner = this.#identities.shownIn(tab);
    const after =
      edits?.after ??
      Array.from(this.typed.values()).filter((old) => old.sessionId === sessionId && old.saved);
    // A deletion takes a session's prompts along, whichever of the two reaches the worker first.
    const givenUp = this.#errands.isToBeDeleted(sessionId);
    const fate = {
      saved: false,
      givenUp,
      retries: 0,
      holds: new Set<object>(),
      decisions: 0,
      cookie: tab.cookie,
      runs: 0,
      taken: false,
    };
    const typed = {
      text,
      sessionId,
      owner,
      after,
      replaces: edits?.replaces,
      shownUpTo: edits?.shownUpTo,
      ...fate,
    };
    this.typed.set(text, typed);
    return typed;
  }

  of(prompt: Prompt): Typed {
    return this.typed.get(textOf(prompt))!;
  }

  decided(typed: Typed): void {
    typed.holds.clear();
    typed.decisions++;
  }

  waitsIn(sessionId: string): boolean {
    return Array.from(this.onDisk.values()).some(
      (prompt) => this.of(prompt).sessionId === sessionId,
    );
  }

  withdrawn(typed: Typed): void {
    typed.withdrawn = true;
    this.#checkWithdrawn(typed);
  }

  leaves(prompt: Prompt, host: ModelHost, files: ReadonlyMap<string, Blob> | undefined): void {
    const { text, sessionId, holds, fileBytes, replaces } = this.of(prompt);
    this.of(prompt).leftUnsaved ||= !Array.from(this.onDisk.values()).some(
      ({ id }) => id === prompt.id,
    );
    const file: any = prompt.parts[1];
    const uploaded = host.traits.operations === 'upload' && fileBytes !== undefined;
    const whole =
      prompt.replaces?.rowId === replaces &&
      files?.get(file?.id)?.size === fileBytes &&
      file?.ref === (uploaded ? `${host.name} has ${fileBytes} bytes` : undefined);
    if (!whole) this.#sim.fail('a prompt leaves whole', JSON.stringify(prompt), sessionId);
    if (holds.size > 0) this.#sim.fail('a held prompt stays', `${text} left`, sessionId);
  }

  taken(prompt: Prompt, host: ModelHost): void {
    const typed = this.of(prompt);
    const { text, sessionId, owner, after } = typed;
    typed.taken = true;
    if ((this.#identities.resolve(owner, host) ?? host) !== host) {
      const detail = `${text} was written for another, and reached ${host.name}`;
      this.#sim.fail('no prompt reaches another identity', detail, sessionId);
    }
    // One that could not be saved leaves from memory, since those before it cannot while the disk fails.
    if (typed.leftUnsaved) return;
    const skipped = after.find(
      (old) => !old.taken && !old.givenUp && this.#identities.resolve(old.owner) === host,
    );
    if (skipped) {
      this.#sim.fail('prompts run in order', `${text} overtook ${skipped.text}`, sessionId);
    }
  }

  /** A prompt leaves on a connection whose user was signed in until the cookie with this number. */
  checkCookie(prompt: Prompt, goodUntil: number): void {
    const { text, cookie, sessionId } = this.of(prompt);
    if (cookie <= goodUntil) return;
    this.#sim.fail(
      'no prompt runs as another user',
      `${text} left on the last user's connection`,
      sessionId,
    );
  }

  /** The Host drops these rows for a replacement. */
  checkDropped(prompt: Prompt, rows: readonly HostRow[]): void {
    const { text, shownUpTo = '', sessionId } = this.of(prompt);
    const unseen = rows.find(({ key }) => key > shownUpTo);
    if (unseen) this.#sim.fail('no row is dropped unseen', `${text} drops ${unseen.id}`, sessionId);
  }

  pressedStop(sessionId: string, seen: string): void {
    if (seen > (this.#stopsSeen.get(sessionId) ?? '')) this.#stopsSeen.set(sessionId, seen);
  }

  /** A stop hits the turn whose prompt has this key. */
  checkStop(sessionId: string, promptKey: string | undefined): void {
    const seen = this.#stopsSeen.get(sessionId) ?? '';
    if (promptKey === undefined || promptKey <= seen) return;
    const detail = `the user had seen up to ${seen}, and the turn began at ${promptKey}`;
    this.#sim.fail('a stop ends no later turn', detail, sessionId);
  }

  ran(prompt: Prompt): void {
    const typed = this.of(prompt);
    const { text, sessionId, retries } = typed;
    this.#sim.trace?.(`host runs ${text} (${prompt.id}) in ${sessionId}`);
    typed.runs++;
    this.#checkWithdrawn(typed);
    if (typed.runs <= 1 + retries) return;
    const detail = `${text} ran ${typed.runs} times, and the user retried it ${retries} times`;
    this.#sim.fail('no prompt runs twice', detail, sessionId);
  }

  /** Any worker may die at any moment, so what is owed has to be on disk at all times. */
  checkDisk(): void {
    const stored = Array.from(this.onDisk.values(), textOf);
    for (const typed of this.typed.values()) {
      if (!isOwed(typed) || stored.includes(typed.text)) continue;
      const detail = `${typed.text} was saved, has not run, and is not on disk`;
      this.#sim.fail('no prompt is lost', detail, typed.sessionId);
    }
  }

  #checkWithdrawn({ withdrawn, runs, retries, text, sessionId }: Typed): void {
    if (withdrawn && runs > retries)
      this.#sim.fail('a withdrawn prompt never runs', text, sessionId);
  }
}
