// What the user typed, what the route had and what was posted, held against each other.

import { toUIMessages } from '../../../src/shared/ui-messages/index.ts';
import type { Process } from '../scheduler.ts';
import { textOf } from './server.ts';
import type { RouteWorld } from './world.ts';

/** One press of "send" or "retry". */
export interface Attempt {
  readonly chat: string;
  readonly text: string;
  /** The text of the prompt that it replaces, and every text that its tab showed. */
  readonly replaces?: { readonly text: string; readonly seen: readonly string[] };
  posts: number;

  /** Set once it is on disk, until the user discards, retries or replaces it. */
  owed: boolean;
}

/** A reply's text begins with a name of its own, which a cut one keeps. */
const nameOf = (text: string): string => text.replace(/^(re\d+:).*/, '$1');
const namesOf = (messages): string[] =>
  messages.map((each) => nameOf(textOf(each))).filter(Boolean);

/** The route's longest delay, in which a reply that was seen whole has to stay. */
const SAVE_MS = 16_000;

export class Ledger {
  readonly attempts: Attempt[] = [];
  /** Every text that the route has ever saved. */
  readonly everSaved = new Set<string>();

  readonly #world: RouteWorld;
  /** By name: the names that have come right before it in any history. */
  readonly #before = new Map<string, Set<string | undefined>>();
  /** By name: since when the route has had it without a break. */
  readonly #savedSince = new Map<string, number>();
  /** Every prompt that a replacement was aimed at, or dropped. */
  readonly #replaced = new Set<string>();
  readonly #ownReplies = new Map<string, number>();
  /** When a tab last came into view, or the network returned, as the posting worker was told. */
  #mustReadSince = new Map<Process, number>();

  constructor(world: RouteWorld) {
    this.#world = world;
  }

  watching(adapter, worker: Process) {
    const doubt = (): void => void this.#mustReadSince.set(worker, worker.sim.now);
    return {
      ...adapter,
      connect: async (listener, signal) => {
        // An attempt that succeeds shows that the network was back when it began.
        const begunAt = worker.sim.now;
        const connection = await adapter.connect(listener, signal);
        this.#mustReadSince.set(worker, begunAt);
        // Every connection is first told how things stand. A return to view asks `identify` too.
        let isNews = false;
        return {
          ...connection,
          identify() {
            isNews = true;
            return connection.identify();
          },
          looking(inView) {
            if (inView && isNews) doubt();
            isNews = true;
            connection.looking(inView);
          },
        };
      },
    };
  }

  wrote(messages): void {
    const names = namesOf(messages);
    for (const [index, name] of names.entries()) {
      this.#before.set(name, (this.#before.get(name) ?? new Set()).add(names[index - 1]));
    }
  }

  saved(before, after): void {
    const names = new Set(namesOf(after));
    for (const name of namesOf(before)) if (!names.has(name)) this.#savedSince.delete(name);
    for (const name of names) {
      if (!this.#savedSince.has(name)) this.#savedSince.set(name, this.#world.sim.now);
      this.everSaved.add(name);
    }
    this.wrote(after);
  }

  /** Called as the request leaves, by the process that sends it. */
  posted(id: string, index: number, messages): void {
    const { sim, host } = this.#world;
    const attempt = this.attempts[index];
    if (++attempt.posts > 1) sim.fail('no prompt is posted twice', attempt.text, id);
    const sent = namesOf(messages);
    if (new Set(sent).size < sent.length) sim.fail('no prompt is posted twice', sent.join(), id);

    const stored = namesOf(host.messagesOf(id));
    const { text, seen = [] } = attempt.replaces ?? {};
    if (text) for (const name of seen.slice(seen.indexOf(text))) this.#replaced.add(nameOf(name));
    const since = this.#mustReadSince.get(sim.current)!;
    const lost = stored.find(
      (name, at) =>
        this.#savedSince.get(name)! < since && !sent.includes(name) && !this.#isGivenUp(stored, at),
    );
    if (lost) sim.fail('what had to be read is not lost', `${attempt.text} drops ${lost}`, id);
    this.wrote(messages);
  }

  /** A reply goes with the prompt that the user replaced, though it came after they had looked. */
  #isGivenUp(names: string[], at: number): boolean {
    const isReply = names[at].startsWith('re');
    return this.#replaced.has(names[at]) || (isReply && this.#replaced.has(names[at - 1]));
  }

  /** Every window is checked each time that it changes. `earlier` is what that tab showed before. */
  shown(tab: Process, view, earlier): void {
    const { sim } = this.#world;
    const messages = toUIMessages(view.rows).filter((each) => textOf(each) !== '');
    const names = namesOf(messages);
    const fail = (invariant: string, what: string): void =>
      sim.fail(invariant, `${what}; ${tab.name} shows ${names.join(' | ')}`, view.id);
    if (new Set(names).size < names.length) fail('a window has no hole', 'a message shows twice');

    for (const [index, name] of names.entries()) {
      if (index === 0 && view.hasOlder) continue;
      // A turn that the route has yet to save is laid over whatever the route has now.
      const isLaidOver = view.rows.some(
        ({ data }) => data?.route?.unsaved && data.ui.messageId === messages[index].id,
      );
      const isAfterOwn =
        view.rows.some(({ data }) => data?.route?.unsaved) && !name.startsWith('re');
      if (isLaidOver || isAfterOwn || this.#before.get(name)?.has(names[index - 1])) continue;
      fail('a window has no hole', `${name} never came after ${names[index - 1]}`);
    }
    if (view.pending.some(({ id }) => view.rows.some(({ promptId }) => promptId === id))) {
      fail('a window has no hole', 'a prompt shows twice');
    }

    for (const text of messages.map(textOf)) {
      const isWhole = /^re\d+:.*,and\.$/.test(text);
      if (isWhole && !this.#ownReplies.has(nameOf(text)))
        this.#ownReplies.set(nameOf(text), sim.now);
    }
    if (!earlier || view.hasOlder || view.phase !== 'live') return;
    for (const name of namesOf(toUIMessages(earlier.rows))) {
      const isDue = sim.now - (this.#ownReplies.get(name) ?? -Infinity) < SAVE_MS;
      if (
        isDue &&
        !names.includes(name) &&
        !this.everSaved.has(name) &&
        !this.#isAimedAt(earlier, name)
      ) {
        fail('a whole reply stays until it is saved', `${name} has gone`);
      }
    }
  }

  /** Once the route has had its time, nothing lies over a history that it was not posted with. */
  rested({ id, rows }): void {
    const names = namesOf(toUIMessages(rows));
    // A reply may have been saved since the prompt after it was posted without it.
    const follows = (name: string, at: number): boolean =>
      this.#before.get(name)?.has(names[at]) ||
      (names[at]?.startsWith('re') && follows(name, at - 1));
    const stray = names.find((name, index) => !follows(name, index - 1));
    if (stray) this.#world.sim.fail('every tab ends equal to the route', `${stray} is astray`, id);
  }

  /** Whether the user has replaced that reply's turn, or an earlier one. */
  #isAimedAt(view, name: string): boolean {
    if (this.#replaced.has(name)) return true;
    const names = namesOf(toUIMessages(view.rows));
    const upTo = names.slice(0, names.indexOf(name));
    return this.attempts.some(({ replaces, posts }) => posts && upTo.includes(replaces?.text));
  }
}
