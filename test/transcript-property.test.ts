// Reconciliation alone: History, Window and the stored ranges, against the simulation's model rows.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { END, START } from '../src/shared/intervals.ts';
import { admitRow } from '../src/worker/replica/admit.ts';
import { History } from '../src/worker/replica/history.ts';
import { freshEdge } from '../src/worker/replica/ranges.ts';
import { provenByPage } from '../src/worker/replica/reconcile.ts';
import { MemoryDatabase } from '../src/worker/storage/memory.ts';
import { editRanges, NO_TALLY, readRanges } from '../src/worker/storage/stored-ranges.ts';
import {
  atLatestPage,
  latestWindow,
  settled,
  sliceOf,
  withOlder,
} from '../src/worker/windows/window.ts';
import { differenceFrom, flawIn, Reported } from './sim/checks/rows.ts';
import { Log } from './sim/host/log.ts';

const PAGE = 3;

/** A Host and one reader of it. Nothing travels between them until a step says so. */
class Model {
  log;
  #Reconciler;
  #disk = new MemoryDatabase();
  #history;
  #window;
  /** `frames` have left the Host. After a loss, `deaf`, nothing more does. */
  #follow;

  constructor(Reconciler, versions) {
    this.#Reconciler = Reconciler;
    this.log = new Log('', { versions, fragileCursors: false }, (event) => {
      if (!this.#follow.deaf) this.#follow.frames.push(event);
    });
    this.#start();
  }

  steps = {
    append: (count) => Array.from({ length: count + 1 }, () => this.log.append()),
    edit: (depth) => this.log.edit(this.log.rows.at(-1 - depth)?.id),
    remove: (depth) => this.log.remove(this.log.rows.at(-1 - depth)?.id),
    commitLate: (depth) => this.log.commitLate(this.log.rows.length - 1 - depth),
    crash: (count) => {
      this.log.truncate(this.log.rows.length - count);
      this.#break();
    },
    loseFrames: () => (this.#follow.deaf = true),
    break: () => this.#break(),
    hear: (count) => this.#follow.frames.splice(0, count + 1).forEach((frame) => this.#hear(frame)),
    ask: () => this.#ask(),
    answer: () => this.#follow.answer?.(),
    fetch: () => {
      this.#ask();
      return this.#follow.answer?.();
    },
    scroll: async () => {
      if (this.#extend()) return;
      await this.#readStored();
      this.#extend();
    },
    save: () => this.#save(),
    reload: () => {
      this.#start();
      return this.#readStored();
    },
  };

  async take(name, size) {
    await this.steps[name](size);
    const { ranges } = this.#history;
    this.#window = (this.#window && settled(this.#window, ranges)) ?? latestWindow(ranges);
    if (this.#window)
      fail(flawIn(this.#shown, this.log, ranges.live ? this.#follow.reported : undefined));
  }

  /** With no break but one that is due, paging up must reach exactly the Host's rows. */
  async settle() {
    if (this.#follow.deaf) await this.take('break');
    await this.take('hear', Infinity);
    while (freshEdge(this.#history.ranges) !== START) await this.take('fetch');
    while (this.#shown.hasOlder) await this.take('scroll');
    fail(differenceFrom(this.#shown, this.log));
  }

  get #shown() {
    return sliceOf(this.#window, this.#history.ranges);
  }

  #extend() {
    const extended = this.#window && withOlder(this.#window, this.#history.ranges);
    this.#window = extended ?? this.#window;
    return extended;
  }

  #save() {
    const edits = this.#history.takeEdits();
    return this.#disk.transact('readwrite', async (tx) => {
      for (const edit of edits) await editRanges(tx, 's', edit, NO_TALLY);
    });
  }

  /** What was not saved is lost. */
  #start() {
    this.#window = undefined;
    this.#history = new this.#Reconciler();
    this.#break();
  }

  #break() {
    this.#history.broke();
    this.#follow = { frames: [], reported: new Reported() };
  }

  #hear(event) {
    this.#follow.reported.event(event);
    this.#history.hear(event.row ? { ...event, row: admitRow(event.row) } : event);
  }

  /** The Host reads the page now. Frames may overtake it, and it may overtake them. */
  #ask() {
    const history = this.#history;
    const follow = this.#follow;
    const edge = freshEdge(history.ranges);
    if (follow.answer || edge === START) return;
    const page = this.log.page(follow.cursor, PAGE);
    const request = () =>
      new Promise((arrive) => {
        follow.answer = () => {
          follow.answer = undefined;
          follow.reported.page(page);
          arrive({ proof: provenByPage(page, edge ?? END) });
          return applied;
        };
      });
    const applied = history.fetch(request, new AbortController().signal, () => {
      follow.cursor = page.older;
      if (edge === undefined) this.#window = atLatestPage(this.#window, history.ranges);
    });
  }

  #readStored() {
    return this.#history.load(async () => {
      const key = this.#history.ranges.spans.at(-1)?.from ?? END;
      await this.#save();
      const query = { direction: 'older', key, minRows: PAGE };
      return this.#disk.transact('readonly', (tx) => readRanges(tx, 's', query));
    });
  }
}

function fail(flaw) {
  if (flaw) throw new Error(flaw);
}

/** Keeps the cached rows below every latest page. */
class NaiveMerge extends History {
  joins(_page, _cached) {
    return true;
  }

  fetch(request, signal, applied) {
    const latest = !this.ranges.live;
    const cached = this.ranges.spans.at(-1);
    return super.fetch(request, signal, (answer, rows) => {
      const { spans } = this.ranges;
      if (latest && cached && this.joins(answer.proof, cached) && spans.length > 1) {
        const [below, head] = spans.slice(-2);
        const merged = { ...head, from: below.from, rows: [...below.rows, ...head.rows] };
        this.ranges = { ...this.ranges, spans: [...spans.slice(0, -2), merged] };
      }
      applied(answer, rows);
    });
  }
}

/** Keeps them only if the page has a row that it knows: a cached one, or one that came live. */
class SharedIdRule extends NaiveMerge {
  #heard = [];

  hear(event) {
    if (event.row && !this.ranges.live) this.#heard.push(event.row);
    return super.hear(event);
  }

  joins({ rows }, cached) {
    const known = [...cached.rows, ...this.#heard.splice(0)];
    return rows.some(({ id }) => known.some((row) => row.id === id));
  }
}

const WEIGHTS = { append: 4, hear: 4, fetch: 4, ask: 2, answer: 2, save: 2, scroll: 2 };
const names = Object.keys(new Model(History, true).steps).flatMap((name) =>
  Array(WEIGHTS[name] ?? 1).fill(name),
);
const scripts = fc.array(fc.tuple(fc.constantFrom(...names), fc.nat(7)), {
  maxLength: 60,
  size: 'max',
});

function check(Reconciler) {
  const property = fc.asyncProperty(fc.boolean(), scripts, async (versions, script) => {
    const model = new Model(Reconciler, versions);
    for (const [name, size] of script) await model.take(name, size);
    await model.settle();
  });
  return fc.assert(property, { seed: 1, numRuns: 1000, includeErrorInReport: true });
}

test('a window is never broken, and paging up reaches every row once', async () => {
  await expect(check(History)).resolves.toBeUndefined();
});

test('a naive merge is caught with a hole', async () => {
  await expect(check(NaiveMerge)).rejects.toThrow(/hole: /);
});

test('joining on a shared id is caught with a hole', async () => {
  await expect(check(SharedIdRule)).rejects.toThrow(/hole: /);
});
