import { createHash } from 'node:crypto';
import * as v from 'valibot';
import { logging, type NodeContext } from './context.ts';
import { Loop } from './loop.ts';

/** A `NOTIFY` takes a lock on the whole database, so each node sends at most one in this time. */
const GATHER_MS = 15;
/** This many of the longest hint stay under the 8,000 bytes that a notification carries. */
const HINTS_PER_MESSAGE = 180;

/** Says where to look in the database, never what is there. Numbers are sessions. */
export type Hint =
  | readonly ['transcript' | 'orders' | 'deleted', number]
  | readonly ['summary', number, userTag: string]
  /** A node has left prompts for the others. */
  | readonly ['waiting']
  /** Hints may have been missed, so look everywhere. */
  | readonly ['missed'];

const Message = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({ node: v.string(), count: v.number(), hints: v.array(v.array(v.unknown())) }),
);

/** Stands for a user where the name may not go, or would not fit. */
export function userTag(user: string, length = 8): string {
  return createHash('sha256').update(user).digest('base64url').slice(0, length);
}

/**
 * Tells the other nodes what this one has committed. Each node numbers its messages, and sends one
 * whenever it renews its lease, so a lost one is noticed.
 */
export class Hints {
  readonly #context: NodeContext;
  readonly #unsent = new Map<string, Hint>();
  readonly #heard = new Map<string, number>();
  readonly #loop: Loop;
  #count = 0;

  constructor(context: NodeContext) {
    this.#context = context;
    const options = logging(context, 'telling the other nodes failed');
    this.#loop = new Loop(() => this.#send(), { ...options, intervalMs: GATHER_MS });
  }

  tell(...hints: Hint[]): void {
    if (!this.#context.db.cluster) return;
    for (const hint of hints) this.#unsent.set(hint.join(), hint);
    this.#loop.wake();
  }

  flush(): Promise<void> {
    return this.#loop.pass();
  }

  async listen(listener: (hint: Hint) => void): Promise<void> {
    const heard = (text: string): void => {
      const { success, output: message } = v.safeParse(Message, text);
      if (!success || message.node === this.#context.node) return;
      // Send a new node this node's message count now. If it learned that later, it would take the
      // earlier messages for lost, and give its clients a break.
      if (!this.#heard.has(message.node)) this.tell();
      if (message.count !== (this.#heard.get(message.node) ?? 0) + 1) listener(['missed']);
      this.#heard.set(message.node, message.count);
      for (const hint of message.hints) listener(hint as unknown as Hint);
    };
    await this.#context.db.cluster?.listen(heard, () => listener(['missed']));
  }

  async #send(): Promise<void> {
    const { db, node } = this.#context;
    const all = [...this.#unsent.values()];
    this.#unsent.clear();
    do {
      const hints = all.splice(0, HINTS_PER_MESSAGE);
      // If this fails, its number is missing when the next one arrives.
      await db.cluster?.notify(JSON.stringify({ node, count: ++this.#count, hints }));
    } while (all.length > 0);
  }
}
