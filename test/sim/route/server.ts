// A model of the worst usual route: it saves what it was sent over the chat, some time after the
// turn has ended, cannot resume, and runs whatever it is posted, however often.

import { ThroughlineError } from '../../../src/shared/errors.ts';
import { Lane, type Process } from '../scheduler.ts';
import type { RouteWorld } from './world.ts';

export const textOf = ({ parts }): string => parts.map(({ text = '' }) => text).join('');
export const message = (role, id, text) => ({ id, role, parts: [{ type: 'text', text }] });

export class ModelRoute {
  /** By chat. Every text is unique, so it names its message. */
  readonly sessions = new Map<string, { messages: any[]; updatedAt: number }>();
  downUntil = 0;
  /** The turns that have begun and not been saved or given up. */
  unsaved = 0;

  readonly #world: RouteWorld;
  readonly #streams = new Set<() => void>();
  #count = 0;

  constructor(world: RouteWorld) {
    this.#world = world;
  }

  messagesOf(id: string): any[] {
    return this.sessions.get(id)?.messages ?? [];
  }

  save(id: string, messages: any[]): void {
    const { sim, ledger } = this.#world;
    sim.trace?.(`the route saves ${id}: ${messages.map(textOf).join(' | ')}`);
    ledger.saved(this.messagesOf(id), messages);
    this.sessions.set(id, { messages: structuredClone(messages), updatedAt: ++this.#count });
  }

  /** The second device has the SDK's own hook. It sends, or edits, on the history as it is now. */
  writeElsewhere(id: string): void {
    const { sim, ledger } = this.#world;
    const history = this.messagesOf(id);
    const keep = sim.random.chance(0.3) ? 2 * sim.random.int(0, history.length >> 1) : Infinity;
    const name = `other${++this.#count}`;
    const messages = [...history.slice(0, keep), message('user', name, name)];
    const reply = message('assistant', this.#storedId(), `re:${name}.`);
    ledger.wrote([...messages, reply]);
    this.#saveLater(id, [...messages, reply]);
  }

  cutStreams(): void {
    for (const cut of this.#streams) cut();
  }

  /** What an app would give `chatRoute`, for one worker. */
  optionsFor(worker: Process) {
    const { traits } = this.#world;
    const list = () =>
      Array.from(this.sessions, ([id, { updatedAt }]) => ({
        id,
        updatedAt: traits.listShowsChanges ? updatedAt : 1,
      }));
    return {
      user: () => this.#call(worker, () => 'ada'),
      chats: () => this.#call(worker, list),
      messages: ({ id }) => this.#call(worker, () => this.#read(id)),
      transport: {
        sendMessages: (post) => this.#post(worker, post),
        reconnectToStream: () => this.#world.sim.fail('nothing throws', 'It tried to resume.'),
      },
    };
  }

  #read(id: string): any[] | undefined {
    const { sim, traits } = this.#world;
    if (this.sessions.has(id) && !sim.strikes(traits.passing404s)) return this.messagesOf(id);
    return this.sessions.has(id) || traits.unknownIs404 ? undefined : [];
  }

  /** A request and its response, either of which may be lost. */
  #call<T>(worker: Process, handle: () => T, lossRate = this.#world.traits.lostReads): Promise<T> {
    const { sim } = this.#world;
    return new Promise((resolve, reject) => {
      const fail = (): void => reject(new ThroughlineError('offline', 'The network failed.'));
      sim.outside.post(sim.latency(40), () => {
        if (sim.now < this.downUntil || sim.strikes(lossRate / 2)) return worker.post(5, fail);
        const answer = handle();
        worker.post(sim.latency(40), sim.strikes(lossRate / 2) ? fail : () => resolve(answer));
      });
    });
  }

  async #post(
    worker: Process,
    { chatId: id, messages, body, abortSignal },
  ): Promise<ReadableStream> {
    const { sim, traits, ledger } = this.#world;
    sim.trace?.(`${worker.name} posts ${id}: ${messages.map(textOf).join(' | ')}`);
    ledger.posted(id, body.attempt, messages);
    const handle = () =>
      sim.strikes(traits.refusals) ? undefined : this.#run(worker, id, messages, abortSignal);
    const stream = await this.#call(worker, handle, traits.lostPosts);
    if (stream) return stream;
    throw Object.assign(new Error('Too many requests.'), { statusCode: 429 });
  }

  #run(worker: Process, id: string, messages: any[], signal: AbortSignal): ReadableStream {
    const { sim, traits, ledger } = this.#world;

    if (traits.storesPromptAtOnce) this.save(id, messages);
    const replyId = this.#storedId();
    const pieces = [`re${++this.#count}:`, textOf(messages.at(-1)), ',', 'and', '.'];
    const whole = [...messages, message('assistant', replyId, pieces.join(''))];
    ledger.wrote(whole);
    const chunks = [
      { type: 'start', messageId: traits.replyIds === 'streamed' ? replyId : undefined },
      { type: 'text-start', id: 't' },
      ...pieces.map((delta) => ({ type: 'text-delta', id: 't', delta })),
      { type: 'text-end', id: 't' },
      { type: 'finish' },
    ];

    let controller: ReadableStreamDefaultController;
    const stream = new ReadableStream({ start: (given) => void (controller = given) });
    const lane = new Lane(worker);
    let isOpen = true;
    const close = (last: () => void): void => {
      if (isOpen) lane.post(sim.latency(40), last);
      isOpen = false;
      this.#streams.delete(cut);
    };
    const cut = (): void => close(() => controller.error(new TypeError('network error')));
    this.#streams.add(cut);
    this.unsaved++;
    const next = (): void => {
      const isLeft = !isOpen || signal.aborted || !worker.alive;
      const chunk = chunks.shift();
      if (chunk && (traits.outlivesClient || !isLeft)) {
        if (isOpen) lane.post(sim.latency(40), () => controller.enqueue(chunk));
        return sim.outside.post(sim.latency(traits.pieceMs), next);
      }
      this.unsaved--;
      if (chunk) return cut();
      close(() => controller.close());
      this.#saveLater(id, whole);
    };
    next();
    return stream;
  }

  #saveLater(id: string, messages: any[]): void {
    const { sim, traits } = this.#world;
    this.unsaved++;
    sim.outside.post(sim.random.int(0, traits.saveMs), () => {
      this.unsaved--;
      this.save(id, messages);
    });
  }

  #storedId(): string {
    return this.#world.traits.replyIds === 'empty' ? '' : `reply${++this.#count}`;
  }
}
