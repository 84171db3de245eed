import { setTimeout as sleep } from 'node:timers/promises';
import { allRows, connectAs, PASSING, patiently, textOf } from './client.ts';

/**
 * One user of the soak, with one session and two devices. One device sends, and repeats a prompt
 * until a node has taken it. The other keeps a copy of the transcript and of the list row, and
 * reads them again only when it is told of a break. So a change that was missed in silence stays
 * missing.
 */
export class User {
  /** The prompts that a node has taken, in order. */
  sent = [];
  rows = new Map();
  summary;
  /** What the watching device has seen that no Host may do. */
  problems = [];
  #url;

  constructor(url, name) {
    this.name = name;
    this.id = `session-of-${name}`;
    this.#url = url;
  }

  /** Each prompt takes a new connection, so that they reach different nodes. */
  async send(pieces, signal) {
    const id = `${this.name}-${this.sent.length}`;
    const prompt = { id, parts: [{ type: 'text', text: `/work ${id} ${pieces}` }] };
    await this.#untilDone(signal, async (life) => {
      const connection = await patiently(connectAs(this.#url, this.name, life.signal));
      await patiently(connection.create({ id: this.id }));
      await patiently(connection.send({ id: this.id }, prompt));
      this.sent.push(textOf(prompt));
    });
  }

  watch(signal) {
    return this.#untilDone(signal, async (life) => {
      const end = () => life.abort();
      let listed = false;
      const list = (event) => {
        if (event.type === 'break') return end();
        if (event.summary?.id !== this.id) this.problems.push(`Heard of ${JSON.stringify(event)}`);
        listed = true;
        this.summary = event.summary;
      };
      const opening = connectAs(this.#url, this.name, life.signal, { list, closed: end });
      const connection = await patiently(opening);
      await patiently(connection.create({ id: this.id }));
      const [summary] = await patiently(connection.list());
      if (!listed) this.summary = summary;

      const live = (event) => {
        if (event.type === 'upsert') this.#take(event.row);
        else if (event.type === 'break' || event.type === 'gone') end();
      };
      await patiently(connection.follow({ id: this.id }, live, life.signal));
      for (const row of await patiently(allRows(connection, this.id))) this.#take(row);
      for (;;) {
        await sleep(1000, undefined, { signal: life.signal });
        await patiently(connection.probe());
      }
    });
  }

  #take(row) {
    const held = this.rows.get(row.id);
    if (held && row.version < held.version) return;
    const [before, after] = [held && textOf(held), textOf(row)];
    if (held && (held.streaming ? !after.startsWith(before) : after !== before)) {
      const what = held.streaming ? 'A row lost text' : 'A fenced node wrote: an ended row changed';
      this.problems.push(`${what}, from "${before}" to "${after}"`);
    }
    this.rows.set(row.id, row);
  }

  async #untilDone(signal, attempt) {
    while (!signal.aborted) {
      const life = new AbortController();
      const end = () => life.abort();
      signal.addEventListener('abort', end);
      try {
        return await attempt(life);
      } catch (error) {
        if (!PASSING.includes(error.code)) this.problems.push(`${error.code}: ${error.message}`);
        await sleep(100);
      } finally {
        signal.removeEventListener('abort', end);
        end();
      }
    }
  }
}
