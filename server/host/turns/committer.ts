import { logging, type NodeContext } from '../context.ts';
import type { Broadcaster } from '../broadcaster.ts';
import { Loop } from '../loop.ts';
import {
  changesSummary,
  commit,
  commitPieces,
  isOnlyPieces,
  type Write,
} from '../records/commit.ts';
import type { Progress } from '../records/progress.ts';

/** A group is committed at most this often. */
const GATHER_MS = 10;

/** A `HeldSession`. */
export interface Committable {
  /**
   * Hands over what it has gathered, unless its last write is still under way. One of this
   * interface's other methods is then called with the outcome.
   */
  take(): Write | undefined;
  committed(rev: number): void;
  fenced(): void;
  /** The commit may or may not have happened. */
  failed(): void;
}

/**
 * Writes by session number. A session can be lost and taken again while its write waits here. The
 * new write then replaces the old, which would otherwise be committed under the new lease.
 */
type Group = Map<number, readonly [Write, Committable]>;

/**
 * Commits what all of this node's sessions have written, one transaction for each group. Writes
 * that are more than pieces take several statements each, so they form groups of their own, and the
 * start or end of one turn holds up no other's stream.
 */
export class Committer {
  readonly #context: NodeContext;
  readonly #broadcaster: Broadcaster;
  readonly #waiting = new Set<Committable>();
  readonly #light: Loop;
  readonly #heavy: Loop;
  #heavyGroup: Group = new Map();

  constructor(context: NodeContext, broadcaster: Broadcaster) {
    this.#context = context;
    this.#broadcaster = broadcaster;
    const what = 'saving replies failed, and is tried again';
    const options = { ...logging(context, what), intervalMs: GATHER_MS };
    this.#light = new Loop(() => this.#commit(this.#sort()), options);
    this.#heavy = new Loop(() => {
      const group = this.#heavyGroup;
      this.#heavyGroup = new Map();
      return this.#commit(group);
    }, options);
  }

  add(held: Committable): void {
    this.#waiting.add(held);
    this.#light.wake();
  }

  /** Takes the waiting writes. Returns those that are only pieces, and queues the others apart. */
  #sort(): Group {
    const light: Group = new Map();
    for (const held of this.#waiting) {
      const write = held.take();
      if (!write) continue;
      (isOnlyPieces(write) ? light : this.#heavyGroup).set(write.session.num, [write, held]);
    }
    this.#waiting.clear();
    if (this.#heavyGroup.size > 0) this.#heavy.wake();
    return light;
  }

  async #commit(group: Group): Promise<void> {
    if (group.size === 0) return;
    const writes = Array.from(group.values(), ([write]) => write);
    const results = await this.#store(writes).catch((error) => {
      for (const [, held] of group.values()) held.failed();
      throw error;
    });
    for (const [write, held] of group.values()) {
      const progress = results.get(write.session.num);
      this.#broadcaster.transcriptChanged(
        write.session,
        write.requests?.size || write.wait ? undefined : progress,
      );
      if (changesSummary(write)) this.#broadcaster.summaryChanged(write.session);
      if (progress) held.committed(progress.rev);
      else held.fenced();
    }
  }

  async #store(writes: readonly Write[]): Promise<Map<number, Progress>> {
    const { db } = this.#context;
    const done =
      db.writeAtOnce && writes.every(isOnlyPieces)
        ? await commitPieces(db.writeAtOnce, writes)
        : new Map<number, Progress>();
    const rest = writes.filter(({ session }) => !done.has(session.num));
    if (rest.length === 0) return done;
    return new Map([...done, ...(await db.write((tx) => commit(tx, rest)))]);
  }
}
