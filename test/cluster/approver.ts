import { setTimeout as sleep } from 'node:timers/promises';
import { toUIMessages } from '../../src/shared/ui-messages/index.ts';
import { allRows, briefly, patiently, PASSING } from './client.ts';

/**
 * A user whose every prompt, each in a new session, waits for an approval. They let it wait, and
 * then answer on two nodes at once.
 */
export class Approver {
  /** One for each prompt: `{ id, asked, taken }`, where `taken` has the answers that a node took. */
  cases = [];
  problems = [];
  #cluster;
  #random;
  #signal;

  constructor(cluster, name, random, signal) {
    this.name = name;
    this.#cluster = cluster;
    this.#random = random;
    this.#signal = signal;
  }

  /** Resolves once the request waits, or its turn was cut before it could ask. */
  async ask() {
    const one = { id: `${this.name}-${this.cases.length}`, asked: false, taken: [] };
    const { id } = one;
    await this.#until(async (connection) => {
      await connection.create({ id });
      return connection.send({ id }, { id, parts: [{ type: 'text', text: '/approve' }] });
    });
    await this.#until(async (connection) => {
      one.asked = (await connection.requests({ id })).length > 0;
      return one.asked || isCut(await allRows(connection, id));
    });
    this.cases.push(one);
  }

  /** Answers the newest request, and resolves when its turn is over. */
  async answer() {
    const { id, asked, taken } = this.cases.at(-1);
    if (!asked) return;
    const requests = await this.#until((connection) => connection.requests({ id }));
    if (requests?.length === 0) return void this.problems.push(`${id}: The request has vanished.`);
    await this.#until(async (connection) => {
      const [request] = await connection.requests({ id });
      if (request) await this.#answerTwice(id, request.id, taken);
      const rows = await allRows(connection, id);
      return isCut(rows) || callIn(rows).state.startsWith('output');
    });
  }

  /** What is wrong, given the log of what agents have done. */
  async audit(turns) {
    for (const { id, taken } of this.cases) {
      const { rows = [] } =
        (await this.#until(async (c) => ({ rows: await allRows(c, id) }))) ?? {};
      const count = (text) =>
        turns.filter((turn) => turn.session === id && turn.text === text).length;
      const { state, approval } = callIn(rows) ?? {};
      const wrong = {
        'The agent got the prompt twice': count('/approve') > 1,
        'Two answers were taken': taken.length > 1,
        'The tool ran twice': count('tool') > 1,
        'The tool ran without leave':
          count('tool') > 0 && (taken.includes('deny') || !approval?.approved),
        'A result is shown of a tool that never ran':
          state === 'output-available' && count('tool') === 0,
        'The answer had no effect':
          !isCut(rows) && state !== (approval?.approved ? 'output-available' : 'output-denied'),
        'Another answer is stored than was taken':
          !isCut(rows) && taken.some((option) => (option === 'allow') !== approval?.approved),
      };
      for (const [what, found] of Object.entries(wrong))
        if (found) this.problems.push(`${String(id)}: ${what}.`);
    }
    return this.problems;
  }

  async #answerTwice(id, requestId, taken) {
    const { nodes } = this.#cluster;
    const spared = this.#random.pick(nodes);
    const [a, b] = nodes
      .filter((node) => node !== spared)
      .map(({ port }) => `http://127.0.0.1:${port}`);
    const answer = async (connection) => {
      const optionId = this.#random.chance(0.75) ? 'allow' : 'deny';
      await connection.answer({ id }, requestId, { type: 'permission', optionId });
      taken.push(optionId);
    };
    await briefly(a, this.name, (first) =>
      briefly(b, this.name, (second) => Promise.allSettled([answer(first), answer(second)])),
    );
  }

  /** Tries on a new connection each time, until `attempt` resolves something or the soak ends. */
  async #until(attempt) {
    while (!this.#signal.aborted) {
      try {
        const result = await patiently(briefly(this.#cluster.url, this.name, attempt));
        if (result) return result;
      } catch (error) {
        if (!PASSING.includes(error.code)) this.problems.push(`${error.code}: ${error.message}`);
      }
      await sleep(200);
    }
    return undefined;
  }
}

/** A notice that saving was held up does not end a turn. */
const isCut = (rows) => rows.some(({ parts }) => parts[0]?.level === 'error');

const callIn = (rows) => toUIMessages(rows)[1]?.parts.find(({ toolCallId }) => toolCallId);
