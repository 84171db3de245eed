import { childOf, ignore, onAbort } from '../../shared/async.ts';
import { SILENCE_LIMIT_MS } from '../../shared/limits.ts';
import type { Locks } from '../../shared/locks.ts';
import { sleep } from '../../shared/runtime.ts';
import type { Context } from '../context.ts';
import { isPrompt, type PromptEntry } from './entry.ts';
import type { Operations } from './operations.ts';

/**
 * Keeps prompts from leaving while tabs edit them. A hold is stored with its prompt, so that a new
 * worker does not send it before the tab is back, and it ends when the tab lets go of its lock.
 */
export class Holds {
  readonly #operations: Operations;
  readonly #context: Context;
  readonly #locks: Locks | undefined;
  readonly #watched = new Map<string, AbortController>();

  constructor(operations: Operations, context: Context, locks: Locks | undefined) {
    this.#operations = operations;
    this.#context = context;
    this.#locks = locks;
  }

  /** Without Web Locks, the hold ends when `tab` aborts. */
  take(entry: PromptEntry, hold: string, tab: AbortSignal): void {
    const { holds = [] } = entry.record;
    if (!holds.includes(hold))
      this.#operations.note(entry, { ...entry.record, holds: [...holds, hold] });
    this.#watch(entry.record, hold, tab);
  }

  /** Without Web Locks, a tab that is still there takes its hold again when it attaches. */
  restore({ record }: PromptEntry): void {
    for (const hold of record.holds ?? []) {
      if (!this.#watched.has(hold)) this.#watch(record, hold, undefined);
    }
  }

  release({ sessionId, id }: { sessionId: string; id: string }, hold: string): void {
    this.#watched.get(hold)?.abort();
    this.#watched.delete(hold);
    const entry = this.#operations.get(sessionId, id);
    if (!entry || !isPrompt(entry) || !entry.record.holds?.includes(hold)) return;
    const holds = entry.record.holds.filter((other) => other !== hold);
    this.#operations.note(entry, { ...entry.record, holds });
  }

  #watch(prompt: PromptEntry['record'], hold: string, tab: AbortSignal | undefined): void {
    this.#watched.get(hold)?.abort();
    const watching = childOf(this.#context.signal);
    const { signal } = watching;
    this.#watched.set(hold, watching);
    const ended =
      this.#locks?.acquire(hold, { signal }) ??
      (tab
        ? new Promise<void>((resolve) => void onAbort(tab, resolve))
        : sleep(this.#context.runtime, SILENCE_LIMIT_MS, signal));
    // It rejects when the hold has been released, or is watched anew.
    ended.then(() => signal.aborted || this.release(prompt, hold), ignore);
  }
}
