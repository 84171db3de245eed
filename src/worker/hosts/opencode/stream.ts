import { createParser } from 'eventsource-parser';
import * as v from 'valibot';
import { Bell } from '../../../shared/async.ts';
import { ThroughlineError } from '../../../shared/errors.ts';
import { stampInId } from './ids.ts';

/** OpenCode sends a heartbeat every ten seconds. */
const OVERDUE_MS = 12_000;

const Event = v.object({
  id: v.optional(v.string()),
  type: v.string(),
  properties: v.optional(v.record(v.string(), v.unknown()), {}),
});
export type HostEvent = v.InferOutput<typeof Event>;

/** OpenCode's server-sent events. They cannot be resumed: the end of the stream is a break. */
export class HostEvents {
  /** From the id of the last event that had one. */
  stamp = '';
  readonly #reader: ReadableStreamDefaultReader<string>;
  readonly #received: string[] = [];
  readonly #parser = createParser({ onEvent: ({ data }) => void this.#received.push(data) });
  readonly #heard = new Bell();
  #heardAt = Date.now();

  constructor(response: Response) {
    this.#reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  }

  /** Undefined stands for an event that cannot be read. Throws `offline` at the stream's end. */
  async next(): Promise<HostEvent | undefined> {
    while (!this.#received.length) {
      // A stream that breaks is reported like one that ends.
      const chunk = await this.#reader.read().catch(() => undefined);
      if (!chunk || chunk.done) {
        throw new ThroughlineError('offline', "OpenCode's event stream ended.");
      }
      this.#heardAt = Date.now();
      this.#heard.ring();
      this.#parser.feed(chunk.value);
    }
    try {
      const event = v.parse(Event, JSON.parse(this.#received.shift()!));
      this.stamp = stampInId(event.id) ?? this.stamp;
      return event;
    } catch {
      return undefined;
    }
  }

  /** Resolves at once unless a heartbeat is overdue, and then only if something still arrives. */
  async alive(signal: AbortSignal): Promise<void> {
    if (Date.now() - this.#heardAt > OVERDUE_MS) await this.#heard.next(signal);
  }
}
