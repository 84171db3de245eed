import type { Random } from './random.ts';

export type Traits = ReturnType<typeof drawTraits>;

/** What kind of Host, browser and weather a seed has. */
export function drawTraits(random: Random) {
  const rate = (...rates: number[]): number => random.pick([0, 0, ...rates]);
  const history = random.weighted([
    [860, 12],
    [100, 40],
    [38, 260],
    [2, 1400],
  ]);
  const provisionalRows = random.chance(0.3);
  const webLocks = random.chance(0.85);
  const keepsOrder = random.chance(0.3);
  return {
    /** It carries calls out in order, so they leave together. */
    keepsOrder,
    versions: random.chance(0.5),
    /** By route. Each deduplicates alone. */
    deduplicates: random.pick([[true], [false], [true, true], [true, false], [false, false]]),
    lookup: provisionalRows || random.chance(0.5),
    provisionalRows,
    clientSessionIds: random.chance(0.4),
    /** A cursor names a row, and is refused once that is deleted. */
    fragileCursors: random.chance(0.4),
    /** Replies and events travel apart, so either may overtake the other. */
    overtaking: random.chance(0.7),
    /** Frames go on arriving between a loss and its `break`. */
    lateBreaks: random.chance(0.25),
    /** Whether it also pages from a key, and whether it also vouches for what has not changed. */
    paging: random.pick(['cursor', 'cursor', 'key', 'changes'] as const),
    /** The Host itself spares a turn that began after what the user had seen. */
    checkedStop: random.chance(0.5),
    /** It renames, deletes, withdraws, replaces, and takes files: with their prompt, or ahead of it. */
    operations: random.pick([false, false, false, false, 'inline', 'upload'] as const),
    /** How many answer at the one address, in turn. With 0 there is one, and it names no identity. */
    identities: random.weighted([
      [45, 0],
      [37, 1],
      [15, 2],
      [3, 3],
    ]),
    history,
    pageRows: history > 40 ? random.pick([60, 100, 130]) : random.int(2, 6),
    sessions: random.pick([1, 1, 2, 3]),

    sharedWorker: random.chance(0.75),
    webLocks,
    /** A service worker sends what waits. It has no token, so this Host lets it in by a cookie. */
    backgroundSync: webLocks && random.chance(0.15),
    cacheBytes: random.pick([undefined, undefined, undefined, 1500]),
    catchUp: random.pick([undefined, undefined, { sessions: 1 }, false as const]),
    tabs: random.pick([1, 2, 2, 3]),

    actions: random.weighted([
      [740, 12],
      [255, 30],
      [5, 150],
    ]),
    /** Whether the story goes on to an absence, and to reading offline. */
    endsOffline: random.chance(history > 12 ? 0.5 : 0.1),
    ambushes: rate(0.2, 0.6),
    lostFrames: rate(0.02, 0.1),
    failedCalls: rate(0.02, 0.1),
    refusedPrompts: rate(0.1, 0.3),
    failedWrites: rate(0, 0.03, 0.25),
  };
}
