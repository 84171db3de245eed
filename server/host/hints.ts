import { createHash } from 'node:crypto';
import * as v from 'valibot';
import { abortable, deferred, ignore } from '../../src/shared/async.ts';
import type { Json } from '../../src/shared/model.ts';
import { logging, type NodeContext } from './context.ts';
import { Loop } from './loop.ts';
import { seal, sharedKey, unseal } from './seal.ts';

/** A `NOTIFY` takes a lock on the whole database, so each node sends at most one in this time. */
const GATHER_MS = 15;
/** A notification carries under 8,000 bytes. Hints are ASCII. */
const MESSAGE_CHARS = 7800;
/** A transient value travels sealed, in slices. */
const SLICE_CHARS = 6000;
/** How much of those one pass sends, shared among their sessions, so that no hint waits long. */
const PASS_CHARS = 16 * SLICE_CHARS;

/** Says where to look in the database, never what is there. Numbers are sessions. */
export type Hint =
  | readonly ['transcript' | 'orders' | 'deleted', number]
  | readonly ['summary', number, userTag: string]
  /** The user's data has been erased. */
  | readonly ['erased', userTag: string]
  /** The one thing that is not in the database. */
  | readonly ['transient', number, Json]
  /** A node has left prompts for the others. */
  | readonly ['waiting']
  /** Hints may have been missed, so look everywhere. */
  | readonly ['missed'];

type Slice = readonly ['slice', session: number, index: number, count: number, text: string];

interface UnsentSlice {
  readonly slice: Slice;
  readonly sent?: () => void;
}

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
  /** By session. */
  readonly #unsentSlices = new Map<number, UnsentSlice[]>();
  readonly #arriving = new Map<number, string[]>();
  readonly #heard = new Map<string, number>();
  readonly #loop: Loop;
  #count = 0;
  /** Read when it starts to listen. */
  #key: Buffer | undefined;

  constructor(context: NodeContext) {
    this.#context = context;
    const options = logging(context, 'telling the other nodes failed');
    this.#loop = new Loop(() => this.#send(), { ...options, intervalMs: GATHER_MS });
  }

  tell(...hints: Hint[]): void {
    if (!this.#context.db.cluster) return;
    for (const hint of hints) this.#unsent.set(JSON.stringify(hint), hint);
    this.#loop.wake();
  }

  /** Resolves when the value has been sent, or lost in a failure. */
  async tellValue(session: number, value: Json): Promise<void> {
    if (!this.#key) return;
    const text = seal(this.#key, JSON.stringify(value));
    const count = Math.ceil(text.length / SLICE_CHARS);
    const { promise, resolve } = deferred();
    const unsent = this.#unsentSlices.get(session) ?? [];
    for (let index = 0; index < count; index++) {
      const part = text.slice(index * SLICE_CHARS, (index + 1) * SLICE_CHARS);
      const sent = index === count - 1 ? resolve : undefined;
      unsent.push({ slice: ['slice', session, index, count, part], sent });
    }
    this.#unsentSlices.set(session, unsent);
    this.#loop.wake();
    // Once the Host has closed, no pass runs that would send it.
    await abortable(promise, this.#context.signal).catch(ignore);
  }

  flush(): Promise<void> {
    return this.#loop.pass();
  }

  async listen(listener: (hint: Hint) => void): Promise<void> {
    const { db } = this.#context;
    if (!db.cluster) return;
    this.#key = await db.write(sharedKey);
    const heard = (text: string): void => {
      const { success, output: message } = v.safeParse(Message, text);
      if (!success || message.node === this.#context.node) return;
      // Send a new node this node's message count now. If it learned that later, it would take the
      // earlier messages for lost, and give its clients a break.
      if (!this.#heard.has(message.node)) this.tell();
      if (message.count !== (this.#heard.get(message.node) ?? 0) + 1) listener(['missed']);
      this.#heard.set(message.node, message.count);
      for (const sent of message.hints as unknown as (Hint | Slice)[]) {
        const hint = sent[0] === 'slice' ? this.#join(sent) : sent;
        if (hint) listener(hint);
      }
    };
    await db.cluster.listen(heard, () => listener(['missed']));
  }

  /** A value of which a slice was lost is dropped. */
  #join([, session, index, count, text]: Slice): Hint | undefined {
    const parts = index === 0 ? [] : this.#arriving.get(session);
    this.#arriving.delete(session);
    if (parts?.length !== index) return undefined;
    if (parts.push(text) < count) return void this.#arriving.set(session, parts);
    try {
      return this.#key && ['transient', session, JSON.parse(unseal(this.#key, parts.join('')))];
    } catch (error) {
      this.#context.onError(error, 'a value from another node could not be read');
      return undefined;
    }
  }

  #takeSlices(): UnsentSlice[] {
    const share = PASS_CHARS / this.#unsentSlices.size;
    const taken = [...this.#unsentSlices].flatMap(([session, unsent]) => {
      let chars = 0;
      const end = unsent.findIndex(({ slice }, i) => (chars += slice[4].length) > share && i > 0);
      if (end < 0) this.#unsentSlices.delete(session);
      return end < 0 ? unsent : unsent.splice(0, end);
    });
    if (this.#unsentSlices.size > 0) this.#loop.wake();
    return taken;
  }

  async #send(): Promise<void> {
    const { db, node } = this.#context;
    const slices = this.#takeSlices();
    const all = [...this.#unsent.values(), ...slices.map(({ slice }) => slice)];
    this.#unsent.clear();
    try {
      do {
        let chars = 0;
        const end = all.findIndex(
          (hint) => (chars += JSON.stringify(hint).length + 1) > MESSAGE_CHARS,
        );
        const hints = all.splice(0, end < 0 ? all.length : end);
        // If this fails, its number is missing when the next one arrives.
        await db.cluster?.notify(JSON.stringify({ node, count: ++this.#count, hints }));
      } while (all.length > 0);
    } finally {
      for (const { sent } of slices) sent?.();
    }
  }
}
