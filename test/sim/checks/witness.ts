import type { SessionListSnapshot, SessionSnapshot } from '../../../src/shared/snapshots.ts';
import type { ListEvent } from '../../../src/worker/connection/contract.ts';
import type { ModelHost } from '../host/host.ts';
import type { World } from '../world.ts';
import { isUsersTitle } from './errands.ts';
import { isOwed, textOf, type PromptLedger, type Typed } from './prompts.ts';
import { flawIn, type Reported } from './rows.ts';

/** One worker's witnesses, by identity. */
export class Witnesses {
  readonly #name: string;
  readonly #world: World;
  readonly #byHost = new Map<ModelHost, Witness>();
  #reached: ModelHost | undefined;

  constructor(name: string, world: World) {
    this.#name = name;
    this.#world = world;
  }

  /** When another identity answers, the worker may forget all that it held in memory. */
  reached(host: ModelHost): Witness {
    if (this.#reached && this.#reached !== host) this.#byHost.clear();
    this.#reached = host;
    return this.#of(host);
  }

  check(view: SessionListSnapshot | SessionSnapshot): void {
    const host = this.#world.identities.behind(view);
    if (!host) return;
    if ('pending' in view) this.#of(host).checkSession(view);
    else this.#of(host).checkList(view);
  }

  #of(host: ModelHost): Witness {
    if (!this.#byHost.has(host)) this.#byHost.set(host, new Witness(this.#name, host));
    return this.#byHost.get(host)!;
  }
}

/** Hears all that one engine's adapter tells it, and holds every view that it makes against that. */
export class Witness {
  /** The latest follow of each session. */
  readonly follows = new Map<string, Reported>();

  readonly #name: string;
  readonly #host: ModelHost;
  readonly #prompts: PromptLedger;
  readonly #listed = new Set<string>();
  readonly #engaged = new Set<string>();
  /** Since the list's last break: the title that each session was last heard to have. */
  readonly #titles = new Map<string, number>();
  readonly #deleted = new Set<string>();
  readonly #shownPrompts = new Set<Typed>();
  readonly #lastViews = new Map<string, SessionSnapshot>();

  constructor(name: string, host: ModelHost) {
    this.#name = name;
    this.#host = host;
    this.#prompts = host.prompts;
  }

  /** Engagement is promised only for an id that the list retains. */
  engage(id: string): void {
    if (this.#listed.has(id)) this.#engaged.add(id);
  }

  listBroke(): void {
    this.#titles.clear();
    this.#deleted.clear();
  }

  heardOfList(event: ListEvent): void {
    if (event.type === 'break') this.listBroke();
    else if (event.type === 'deleted') this.#deleted.add(event.id);
    else if (event.type === 'added') this.#titles.set(event.summary.id, 0);
    else if (event.type === 'status') {
      if (!isUsersTitle(event.title)) this.#titles.set(event.id, countIn(event.title));
      if (event.running) this.engage(event.id);
    }
  }

  checkList({ phase, rows }: SessionListSnapshot): void {
    for (const row of rows) {
      // A row may be there only for the sake of its unsent prompts, and leave with them.
      if (!row.unsent) this.#listed.add(row.id);
      if (phase === 'live' && row.running) this.engage(row.id);
      this.#checkBlank(row);
      // A session that waits to be created has no title. One with unsent prompts keeps its row.
      if (phase === 'live' && row.title && !row.unsent && this.#deleted.has(row.id)) {
        this.#fail(
          'the list keeps what it has heard',
          `${row.id} was deleted, and is back`,
          row.id,
        );
      }
    }
    if (phase !== 'live') return;
    for (const [id, title] of this.#titles) {
      const shown = rows.find((row) => row.id === id)?.title;
      if (isUsersTitle(shown) || this.#host.errands.isToBeDeleted(id)) continue;
      if (countIn(shown) >= title || this.#host.sessions.get(id)!.deleted) continue;
      this.#fail('the list keeps what it has heard', `${id} shows ${shown}, after ${title}`, id);
    }
  }

  checkSession(view: SessionSnapshot): void {
    const { id, phase } = view;
    const session = this.#host.sessions.get(id);
    this.#checkBlank(view);
    this.#checkPrompts(view);
    this.#lastViews.set(id, view);
    if (!session || (phase !== 'live' && phase !== 'cached')) return;
    const flaw = flawIn(view, session.log, phase === 'live' ? this.follows.get(id) : undefined);
    if (flaw) this.#fail('a window is unbroken', `${id} is ${phase}, with a ${flaw}`, id);
  }

  /** A stop leaves for the Host. The worker must not know of a turn that the user has not seen. */
  checkStop(id: string): void {
    const { phase, rows = [] } = this.#lastViews.get(id) ?? {};
    const prompt = rows.findLast(({ role }) => role === 'user');
    const reported = this.follows.get(id);
    if (phase !== 'live' || !prompt || !reported?.edits.has(prompt.id)) return;
    if (!reported.removed.has(prompt.id)) this.#prompts.checkStop(id, prompt.key);
  }

  #checkBlank({ id, blank }: { id: string; blank: boolean }): void {
    if (blank && this.#engaged.has(id) && !this.#host.sessions.get(id)?.deleted) {
      this.#fail('an engaged row is never blank', `${id} is blank`, id);
    }
  }

  #checkPrompts({ id, rows, pending }: SessionSnapshot): void {
    for (const prompt of pending) {
      this.#shownPrompts.add(this.#prompts.of(prompt));
      if (rows.some(({ renderKey }) => renderKey === prompt.renderKey)) {
        this.#fail('a prompt shows once', `${textOf(prompt)} is pending, and is a row`, id);
      }
    }
    for (const typed of this.#shownPrompts) {
      if (typed.sessionId !== id || !isOwed(typed)) continue;
      const hasText = (item: { parts: readonly unknown[] }): boolean => textOf(item) === typed.text;
      if (pending.some(hasText) || rows.some(hasText)) continue;
      this.#fail('no prompt is lost', `${typed.text} has not run, and is no longer shown`, id);
    }
  }

  #fail(invariant: string, detail: string, session: string): void {
    this.#host.sim.fail(invariant, `in ${this.#name}, ${detail}`, session);
  }
}

/** How many changes a title stands for. */
function countIn(title: string | undefined): number {
  return Number(title?.slice(1));
}
