// Reconciliation alone: History, Window and the stored ranges, against the simulation's model rows.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { START } from '../src/shared/span.ts';
import { MemoryDatabase } from '../src/worker/storage/memory.ts';
import { editRanges, readRange } from '../src/worker/storage/ranges.ts';
import { admitPage, admitRow } from '../src/worker/transcript/admit.ts';
import { History } from '../src/worker/transcript/history.ts';
import { Saver } from '../src/worker/transcript/saver.ts';
import { Window } from '../src/worker/transcript/window.ts';
import { differenceFrom, flawIn, Reported } from './sim/checks/rows.ts';
import { Log } from './sim/host/log.ts';

const PAGE = 3;
const NO_TIMERS = { now: () => 0, after: () => () => {} };

/** A Host and one reader of it. Nothing travels between them until a step says so. */
class Model {
  log;
  #Reconciler;
  #disk = new MemoryDatabase();
  #history;
  #saver;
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
      if (this.#window.extend(this.#history.span)) return;
      await this.#readStored();
      this.#window.extend(this.#history.span);
    },
    save: () => this.#saver.flush(),
    reload: () => {
      this.#start();
      return this.#readStored();
    },
  };

  async take(name, size) {
    await this.steps[name](size);
    const { span, fresh } = this.#history;
    if (span && this.#window.from === undefined) this.#window.start(span, fresh?.from);
    if (this.#window.from === undefined) return;
    fail(flawIn(this.#shown, this.log, fresh && this.#follow.reported));
  }

  /** With no break but one that is due, paging up must reach exactly the Host's rows. */
  async settle() {
    if (this.#follow.deaf) await this.take('break');
    await this.take('hear', Infinity);
    while (this.#history.fresh?.from !== START) await this.take('fetch');
    while (this.#shown.hasOlder) await this.take('scroll');
    fail(differenceFrom(this.#shown, this.log));
  }

  get #shown() {
    const { span } = this.#history;
    return { rows: this.#window.rows(span), hasOlder: this.#window.hasOlder(span) };
  }

  /** What was not saved is lost. */
  #start() {
    const write = (edits) =>
      this.#disk.transact('readwrite', async (tx) => {
        for (const edit of edits) await editRanges(tx, 's', edit);
      });
    const saver = new Saver(NO_TIMERS, () => this.#history.span, write);
    this.#saver = saver;
    this.#window = new Window();
    this.#history = new this.#Reconciler({
      changed: (from, until, cause) => saver.changed(from, until, cause),
      passedOver: (row) => saver.passedOver(row),
      leaving: () => void saver.flush(),
      seen() {},
    });
    this.#break();
  }

  #break() {
    this.#history.broke();
    this.#follow = { frames: [], reported: new Reported() };
  }

  #hear(event) {
    this.#follow.reported.event(event);
    this.#history.live(event.row ? { ...event, row: admitRow(event.row) } : event);
  }

  /** The Host reads the page now. Frames may overtake it, and it may overtake them. */
  #ask() {
    const history = this.#history;
    const follow = this.#follow;
    if (follow.answer || history.fresh?.from === START) return;
    const page = this.log.page(history.fresh?.cursor, PAGE);
    const applied = history.journaled(async (journal) => {
      await new Promise((arrive) => {
        follow.answer = () => {
          follow.answer = undefined;
          arrive();
          return applied;
        };
      });
      follow.reported.page(page);
      history.applyPage(admitPage(page), journal);
      if (!journal.edge) this.#window.meetLatest(history.span, history.fresh.from);
    });
  }

  #readStored() {
    return this.#history.journaled(async (journal) => {
      const below = journal.span?.from;
      if (below === START) return;
      await this.#saver.flush();
      const query = { below, minRows: PAGE };
      const { span } = await this.#disk.transact('readonly', (tx) => readRange(tx, 's', query));
      if (span) this.#history.applyStored(span, journal);
    });
  }
}

function fail(flaw) {
  if (flaw) throw new Error(flaw);
}

/** Keeps the cached rows below every latest page. */
class NaiveMerge extends History {
  joins(_page) {
    return true;
  }

  applyPage(page, journal) {
    const cached = this.span;
    const joins = !journal.edge && cached && this.joins(page);
    super.applyPage(page, journal);
    if (!joins || cached.from >= this.span.from) return;
    const below = cached.rows.filter(({ key }) => key < this.span.from);
    this.span = { ...this.span, from: cached.from, rows: [...below, ...this.span.rows] };
  }
}

/** Keeps them only if the page has a row that it knows: a cached one, or one that came live. */
class SharedIdRule extends NaiveMerge {
  #heard = [];

  live(event) {
    if (event.row && !this.fresh) this.#heard.push(event.row);
    super.live(event);
  }

  joins({ rows }) {
    const known = [...this.span.rows, ...this.#heard.splice(0)];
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
