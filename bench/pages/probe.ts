// Runs in every contender's tab: it drives the contender, times it and checks what it shows.
//
// A contender's `start({ store, host })` resolves an object with:
//   watch(session, size, show)  calls `show` with the newest `size` rows or more, ascending, now and
//                               after changes; returns a function that stops
//   download(session)           resolves once the whole history is committed to disk
//   stored(session)             reads the whole history from disk, past any cache
import { checkRows, PAGE_ROWS, PIECE_CHARS, updatesShown } from '../workload.ts';

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs `check` until it stops throwing. */
export async function eventually(check, limitMs = 60_000) {
  for (const end = performance.now() + limitMs; ; await pause(50)) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > end) throw error;
    }
  }
}

export function probe(start, extras = {}) {
  const { cold, ...options } = Object.fromEntries(new URLSearchParams(location.search));
  const startedAt = performance.now();
  const starting = start(options);
  const coldRows = cold && starting.then((contender) => firstRows(contender, cold));
  const watched = [];

  globalThis.probe = {
    ...extras,
    ready: () => starting.then(() => {}),

    /** The time to the first rows of the session that the address names. */
    async cold(firstRow) {
      const { rows, at } = await coldRows;
      checkRows(rows, { atLeast: PAGE_ROWS, firstRow });
      return { sinceStart: at - startedAt, sinceNavigation: at };
    },

    async open(session, firstRow) {
      const contender = await starting;
      const before = performance.now();
      const { rows, at } = await firstRows(contender, session);
      checkRows(rows, { atLeast: PAGE_ROWS, firstRow });
      return at - before;
    },

    async download(session) {
      const contender = await starting;
      const before = performance.now();
      await contender.download(session);
      return performance.now() - before;
    },

    async checkStored(session, expected, limitMs) {
      const contender = await starting;
      await eventually(async () => checkRows(await contender.stored(session), expected), limitMs);
    },

    /** Resolves once each window is full. From then on it notes when each update shows. */
    async watch(sessions, { size, firstRow, pieces }) {
      const contender = await starting;
      for (const session of sessions) {
        const window = { rows: [], shownAt: [], torn: false };
        watched.push(window);
        contender.watch(session, size, (rows) => {
          const now = performance.now();
          const last = rows.at(-1);
          if (!last) return;
          window.rows = rows;
          window.torn ||= last.parts[0].text.length !== (last.version + 1) * PIECE_CHARS;
          // Updates that were coalesced all became visible now.
          const shown = updatesShown(last, firstRow, pieces);
          while (window.shownAt.length < shown) window.shownAt.push(now);
        });
      }
      await eventually(() => {
        for (const { rows } of watched) checkRows(rows, { atLeast: size, firstRow });
      });
    },

    /** For each watched session, when each update showed, on the Host's clock. */
    async shownAt(expected) {
      await eventually(() => {
        for (const { rows } of watched) checkRows(rows, expected);
      });
      if (watched.some(({ torn }) => torn)) throw new Error('A row showed with text missing.');
      const offset = await clockOffset(options.host);
      return watched.map(({ shownAt }) => shownAt.map((time) => time + offset));
    },
  };
}

function firstRows(contender, session) {
  return new Promise((resolve) => {
    const leave = contender.watch(session, PAGE_ROWS, (rows) => {
      if (rows.length === 0) return;
      resolve({ rows, at: performance.now() });
      queueMicrotask(() => leave());
    });
  });
}

/** The Host's clock less this tab's, from the quickest of many round trips. */
async function clockOffset(host) {
  const socket = new WebSocket(`${host.replace('http', 'ws')}/clock`);
  await new Promise((resolve) => (socket.onopen = resolve));
  let best = { trip: Infinity, offset: 0 };
  for (let count = 0; count < 60; count++) {
    const sent = performance.now();
    socket.send('');
    const { data } = await new Promise((resolve) => (socket.onmessage = resolve));
    const trip = performance.now() - sent;
    if (trip < best.trip) best = { trip, offset: Number(data) - sent - trip / 2 };
  }
  socket.close();
  return best.offset;
}
