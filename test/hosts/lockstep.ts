// Counts round trips with no clock. Answers are kept until every request has one and the adapter
// has gone quiet, and are then handed over together. What a Host pushes is not kept.
import { setImmediate as nextTask } from 'node:timers/promises';
import { onTestFinished, vi } from 'vitest';

/** More tasks than an adapter needs to get from an answer to its next request. */
const QUIET_TASKS = 20;

/** Takes over `fetch` and `WebSocket` until the test ends. */
export function lockstep() {
  const real = { fetch, WebSocket };
  /** The requests of the round that is being counted, each as `{ text, release? }`. */
  let round;

  /** Notes a request, and returns what takes its answer. */
  function ask(text) {
    const [request, own] = [{ text }, round];
    own?.push(request);
    return (release) => (own && own === round ? (request.release = release) : release());
  }

  vi.stubGlobal('fetch', async (url, init) => {
    const answer = ask(`${url} ${init?.body}`);
    const reading = real.fetch(url, init).then(async (response) => {
      const isStream = response.headers.get('content-type')?.includes('event-stream');
      return isStream || !response.body
        ? response
        : new Response(await response.arrayBuffer(), response);
    });
    await Promise.allSettled([reading]);
    await new Promise(answer);
    return reading;
  });

  vi.stubGlobal(
    'WebSocket',
    class {
      #socket;
      #answers = new Map();
      /** Frames wait behind the socket's opening. */
      #opened;
      constructor(url) {
        const answer = ask(url);
        const socket = (this.#socket = new real.WebSocket(url));
        this.#opened = new Promise((resolve) => (socket.onopen = () => answer(resolve)));
        void this.#opened.then(() => this.onopen());
        socket.onerror = () => {};
        socket.onclose = () => this.onclose();
        socket.onmessage = (event) => {
          const hear = () => void this.#opened.then(() => this.onmessage(event));
          const taker = this.#answers.get(JSON.parse(event.data).id);
          if (taker) taker(hear);
          else hear();
        };
      }
      send(text) {
        this.#answers.set(JSON.parse(text).id, ask(text));
        this.#socket.send(text);
      }
      close = () => this.#socket.close();
    },
  );
  onTestFinished(() => void vi.unstubAllGlobals());

  /** The round trips until `work` is done, or until a request that has the text `last` is answered. */
  return async function trips(work, last) {
    let [count, done] = [0, false];
    round = [];
    const working = work().finally(() => (done = true));
    working.catch(() => {});
    for (let isLast = false; !done && !isLast;) {
      const { length } = round;
      for (let task = 0; task < QUIET_TASKS; task++) await nextTask();
      if (done || length === 0 || round.length > length) continue;
      if (!round.every(({ release }) => release)) continue;
      count++;
      isLast = round.some(({ text }) => last && text.includes(last));
      for (const { release } of round.splice(0)) release();
    }
    const left = round;
    round = undefined;
    for (const { release } of left) release?.();
    await working;
    return count;
  };
}
