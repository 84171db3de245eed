import type { Prompt } from '../../../src/shared/model.ts';
import type { Scheduler } from '../scheduler.ts';

/** What became of one text that the user typed. Its id may change, so the text is its name. */
export interface Typed {
  readonly text: string;
  readonly sessionId: string;
  /** `send` resolved, and said so. */
  saved: boolean;
  /** The user asked to discard it, or to edit it into another. */
  givenUp: boolean;
  retries: number;
  runs: number;
}

export function textOf({ parts }: { parts: readonly any[] }): string {
  return parts[0].text;
}

export function isOwed({ saved, givenUp, runs }: Typed): boolean {
  return saved && !givenUp && runs === 0;
}

/** No prompt is lost, and none runs twice. */
export class PromptLedger {
  readonly typed = new Map<string, Typed>();
  /** The outbox's committed prompts, by their key on disk. */
  readonly onDisk = new Map<string, Prompt>();
  readonly #sim: Scheduler;

  constructor(sim: Scheduler) {
    this.#sim = sim;
  }

  type(sessionId: string): Typed {
    const text = `p${this.typed.size + 1}`;
    const typed = { text, sessionId, saved: false, givenUp: false, retries: 0, runs: 0 };
    this.typed.set(text, typed);
    return typed;
  }

  of(prompt: Prompt): Typed {
    return this.typed.get(textOf(prompt))!;
  }

  ran(prompt: Prompt): void {
    const typed = this.of(prompt);
    const { text, sessionId, retries } = typed;
    this.#sim.trace?.(`host runs ${text} (${prompt.id}) in ${sessionId}`);
    if (++typed.runs <= 1 + retries) return;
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
}
