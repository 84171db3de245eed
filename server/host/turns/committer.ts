import { logging, type Context } from '../context.ts';
import type { Feed } from '../feed.ts';
import { Loop } from '../loop.ts';
import { changesSummary, commit, type Write } from '../records/commit.ts';

/** The rest between two commits, in which the next group gathers. */
const GATHER_MS = 10;

export interface Writer {
  /** Hands over what it has gathered, if anything. One of the other three is called next. */
  take(): Write | undefined;
  committed(rev: number): void;
  fenced(): void;
  /** The commit may or may not have happened. */
  failed(): void;
}

/** Commits what all of this node's sessions have written, one transaction for each group. */
export class Committer {
  readonly #context: Context;
  readonly #feed: Feed;
  readonly #waiting = new Set<Writer>();
  readonly #loop: Loop;

  constructor(context: Context, feed: Feed) {
    this.#context = context;
    this.#feed = feed;
    const options = logging(context, 'saving replies failed, and is tried again');
    this.#loop = new Loop(() => this.#commit(), { ...options, pauseMs: GATHER_MS });
  }

  add(writer: Writer): void {
    this.#waiting.add(writer);
    this.#loop.wake();
  }

  async #commit(): Promise<void> {
    const group = new Map<Write, Writer>();
    for (const writer of this.#waiting) {
      const write = writer.take();
      if (write) group.set(write, writer);
    }
    this.#waiting.clear();
    if (group.size === 0) return;
    const results = await this.#context.db
      .write((tx) => commit(tx, [...group.keys()]))
      .catch((error) => {
        for (const writer of group.values()) writer.failed();
        throw error;
      });
    for (const [write, writer] of group) {
      const progress = results.get(write.session.num);
      this.#feed.transcriptChanged(write.session, write.requests?.size ? undefined : progress);
      if (changesSummary(write)) this.#feed.summaryChanged(write.session);
      if (progress) writer.committed(progress.rev);
      else writer.fenced();
    }
  }
}
