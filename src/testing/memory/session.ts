import { abortable, childOf, deferred, Queue } from '../../shared/async.ts';
import { ThroughlineError, toInfo } from '../../shared/errors.ts';
import type { Answer, HostRow, Json, PendingRequest, Prompt } from '../../shared/model.ts';
import type { Delivery, SessionEvent, SessionSummary } from '../../worker/connection/contract.ts';
import { textOf } from '../text.ts';
import type { MemoryAgent } from './api.ts';
import { MemoryTranscript } from './transcript.ts';

interface Waiting {
  readonly request: PendingRequest;
  readonly resolve: (answer: Answer) => void;
}

/** One session of the in-memory Host: its rows, its turns and the requests that wait. */
export class MemorySession {
  readonly followers = new Set<(event: SessionEvent) => void>();
  readonly deliveries = new Map<string, Delivery>();
  readonly transcript = new MemoryTranscript((event) => {
    this.#emit(event);
    if (this.summary.blank) this.#update({ blank: false });
  });
  summary: SessionSummary;

  readonly #agent: MemoryAgent;
  readonly #announce: (summary: SessionSummary) => void;
  readonly #waiting = new Map<string, Waiting>();
  readonly #turns = new Queue();
  readonly #life = new AbortController();
  #turn: AbortController | undefined;

  constructor(
    names: Pick<SessionSummary, 'id' | 'title'>,
    agent: MemoryAgent,
    announce: (summary: SessionSummary) => void,
  ) {
    this.summary = { ...names, blank: true, running: false, updatedAt: Date.now() };
    this.#agent = agent;
    this.#announce = announce;
  }

  get requests(): PendingRequest[] {
    return [...this.#waiting.values()].map(({ request }) => request);
  }

  send(prompt: Prompt): Delivery {
    const known = this.deliveries.get(prompt.id);
    if (known) return known;
    const delivery = this.summary.running ? 'queued' : 'accepted';
    this.deliveries.set(prompt.id, delivery);
    void this.#turns.run(() => this.#run(prompt));
    return delivery;
  }

  stop(): void {
    this.#turn?.abort();
  }

  async ask(request: PendingRequest, signal = this.#life.signal): Promise<Answer> {
    signal.throwIfAborted();
    if (this.#waiting.has(request.id)) {
      throw new ThroughlineError('invalid', `The request ${request.id} is waiting already.`);
    }
    const { promise, resolve } = deferred<Answer>();
    const waiting = { request: structuredClone(request), resolve };
    this.#waiting.set(request.id, waiting);
    this.#emit({ type: 'request', request: waiting.request });
    this.#update({ needsAnswer: true });
    return abortable(promise, signal).finally(() => this.#close(waiting));
  }

  tell(value: Json): void {
    this.#emit({ type: 'transient', value: structuredClone(value) });
  }

  answer(requestId: string, answer: Answer): void {
    const waiting = this.#waiting.get(requestId);
    if (!waiting) throw new ThroughlineError('not-pending', 'The request no longer waits.');
    this.#close(waiting);
    waiting.resolve(answer);
  }

  delete(): void {
    this.#emit({ type: 'gone' });
    this.followers.clear();
    this.#life.abort();
  }

  async #run(prompt: Prompt): Promise<void> {
    if (this.#life.signal.aborted) return;
    const turn = (this.#turn = childOf(this.#life.signal));
    const data = prompt.data?.ui !== undefined && { data: { ui: prompt.data.ui } };
    this.transcript.append({ role: 'user', parts: prompt.parts, promptId: prompt.id, ...data });
    this.deliveries.set(prompt.id, 'stored');
    this.#emit({ type: 'delivery', promptId: prompt.id, delivery: 'stored' });
    this.#update({ running: true });

    let reply: HostRow | undefined;
    const stream = async ({ signal }: AbortController): Promise<void> => {
      const ask = (request: PendingRequest) => this.ask(request, signal);
      const sessionId = this.summary.id;
      for await (const piece of this.#agent({
        sessionId,
        prompt,
        text: textOf(prompt),
        signal,
        ask,
        tell: (value) => this.tell(value),
      })) {
        if (signal.aborted) return;
        reply = reply
          ? this.transcript.edit(reply.id, textOf(reply) + piece)
          : this.transcript.append({ parts: [{ type: 'text', text: piece }], streaming: true });
      }
    };
    // An agent that ignores its signal must not keep the session running.
    await abortable(stream(turn), turn.signal).catch((error: unknown) => {
      if (turn.signal.aborted) return;
      const text = toInfo(error).message;
      this.transcript.append({ role: 'system', parts: [{ type: 'notice', level: 'error', text }] });
    });
    turn.abort();
    if (reply && this.transcript.has(reply.id))
      this.transcript.edit(reply.id, { streaming: false });
    this.#update({ running: false });
  }

  #close(waiting: Waiting): void {
    const { id } = waiting.request;
    if (this.#waiting.get(id) !== waiting) return;
    this.#waiting.delete(id);
    this.#emit({ type: 'request-closed', id });
    this.#update({ needsAnswer: this.#waiting.size > 0 });
  }

  #update(change: Partial<SessionSummary>): void {
    this.summary = { ...this.summary, ...change, updatedAt: Date.now() };
    if (!this.#life.signal.aborted) this.#announce(this.summary);
  }

  #emit(event: SessionEvent): void {
    // One that follows anew while it is told of an event must not be told again.
    for (const follower of Array.from(this.followers)) {
      if (this.followers.has(follower)) follower(event);
    }
  }
}
