// A chat route in memory, as a `fetch`. A test scripts its replies, chunk by chunk if it likes.
import { readUIMessageStream, UI_MESSAGE_STREAM_HEADERS } from 'ai';

export const FINISH = { type: 'finish', finishReason: 'stop' };

export const says = (text, id = 't') => [
  { type: 'text-start', id },
  { type: 'text-delta', id, delta: text },
  { type: 'text-end', id },
];

class Reply {
  chunks = [];
  #readers = new Set<ReadableStreamDefaultController>();
  #over = false;
  aborted = false;
  save;

  write(...chunks) {
    this.chunks.push(...chunks);
    for (const reader of this.#readers) for (const chunk of chunks) send(reader, chunk);
    return this;
  }

  async end(...chunks) {
    this.write(...chunks);
    this.#over = true;
    await this.save?.();
    for (const reader of this.#readers) close(reader);
    this.#readers.clear();
  }

  cut(error: Error = new TypeError('fetch failed')) {
    for (const reader of this.#readers) reader.error(error);
    this.#readers.clear();
  }

  get over() {
    return this.#over;
  }

  async respond(signal) {
    if (this.#over) await this.save();
    let reader;
    const cancel = () => void this.#readers.delete(reader);
    const start = (controller) => {
      reader = controller;
      for (const chunk of this.chunks) send(reader, chunk);
      if (this.#over) return close(reader);
      this.#readers.add(reader);
      signal?.addEventListener('abort', () => {
        this.aborted ||= this.#readers.has(reader);
        this.#readers.delete(reader);
        reader.error(signal.reason);
      });
    };
    const body = new ReadableStream({ start, cancel }).pipeThrough(new TextEncoderStream());
    return new Response(body, { headers: UI_MESSAGE_STREAM_HEADERS });
  }
}

function send(reader, chunk) {
  reader.enqueue(`data: ${JSON.stringify(chunk)}\n\n`);
}

function close(reader) {
  reader.enqueue('data: [DONE]\n\n');
  reader.close();
}

export class Route {
  posts = [];
  resumes = [];
  chats = new Map();
  /** Whether a stream begins by naming its reply. */
  namesReplies = true;
  #script = [];
  #running = new Map();

  /** The next reply, which goes on until its `end`. */
  live(...chunks) {
    this.#script.push(new Reply().write(...chunks));
    return this.#script.at(-1);
  }

  reply(...chunks) {
    void this.live().end(...chunks);
  }

  /** The next POST is given this `Response`, or fails with this error. */
  answer(outcome) {
    this.#script.push(outcome);
  }

  /** A reply that began before the page was loaded. */
  running(id, history, ...chunks) {
    this.chats.set(id, history);
    return this.#begin(id, history, new Reply().write(...chunks));
  }

  /** What `chatRoute` needs to know of it. */
  get reading() {
    return {
      user: () => 'ada',
      chats: () => [...this.chats.keys()].map((id) => ({ id })),
      messages: ({ id }) => this.chats.get(id) ?? [],
      fetch: this.fetch,
    };
  }

  fetch = async (url, { method, headers, credentials, body, signal }) => {
    const request = { url, headers: Object.fromEntries(new Headers(headers)), credentials };
    delete request.headers['user-agent'];
    if (method !== 'POST') {
      this.resumes.push(request);
      const reply = [...this.#running.values()].at(-1);
      return reply && !reply.over ? reply.respond(signal) : new Response(null, { status: 204 });
    }
    const posted = JSON.parse(body);
    this.posts.push({ ...request, body: posted });
    if (this.#script.length === 0) this.reply(...says(`Reply ${this.posts.length}`), FINISH);
    const next = this.#script.shift();
    if (next instanceof Error) throw next;
    if (next instanceof Response) return next;
    return this.#begin(posted.id, posted.messages ?? [], next).respond(signal);
  };

  #begin(id, history, reply) {
    const continued = history.at(-1)?.role === 'assistant' ? history.at(-1) : undefined;
    const messageId = continued?.id ?? `reply-${this.posts.length}`;
    reply.chunks.unshift({ type: 'start', ...(this.namesReplies && { messageId }) });
    reply.save = async () => {
      const stream = ReadableStream.from(structuredClone(reply.chunks));
      let message = structuredClone(continued);
      for await (message of readUIMessageStream({ message, stream }));
      const before = continued ? history.slice(0, -1) : history;
      this.chats.set(id, JSON.parse(JSON.stringify(message ? [...before, message] : before)));
    };
    this.#running.set(id, reply);
    return reply;
  }
}
