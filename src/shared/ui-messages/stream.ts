// Reads a response that has the AI SDK's UI message stream, as server-sent events.

import { createParser } from 'eventsource-parser';
import { abortError, ignore, onAbort } from '../async.ts';
import { ThroughlineError } from '../errors.ts';
import { brokenStream, PART_CHARS, tooLarge } from './chunks.ts';

/** JSON may spell a character with several. */
const EVENT_CHARS = 3 * PART_CHARS;
const ENDINGS: unknown[] = ['finish', 'error', 'abort'];

/** The chunks, unchecked. Throws `offline` if the stream is cut, and `invalid` if it is none. */
export async function* readChunks(response: Response, signal?: AbortSignal): AsyncGenerator {
  const events: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => events.push(data) });
  let unread = 0;
  let start = '';
  let stage: 'no events' | 'open' | 'may end' = 'no events';

  for await (const text of readText(response, signal)) {
    start += text.slice(0, 100 - start.length);
    parser.feed(text);
    unread = events.length > 0 ? 0 : unread + text.length;
    if (unread > EVENT_CHARS) throw tooLarge();
    for (const data of events.splice(0)) {
      if (data === '[DONE]') return;
      const chunk = parse(data);
      const type = (chunk as { type?: unknown } | null)?.type;
      if (type === 'start') stage = 'open';
      else if (stage === 'no events' || ENDINGS.includes(type)) stage = 'may end';
      yield chunk;
    }
  }
  // Where a body ends when its socket closes, a server's crash looks like the end.
  if (stage === 'open' || (stage === 'no events' && start.startsWith('data:'))) throw cut();
  if (stage === 'no events' && /^\s*[^\s:]/.test(start)) {
    throw brokenStream(`it is no UI message stream, and begins ${JSON.stringify(start)}`);
  }
}

/** The body as it comes. Leaving the loop cancels it, and so does `signal`. */
export async function* readText({ body }: Response, signal?: AbortSignal): AsyncGenerator<string> {
  if (!body) return;
  const reader = body.getReader();
  const decoder = new TextDecoder();
  // A body that has failed says so again when it is cancelled.
  const cancel = () => void reader.cancel().catch(ignore);
  const stopListening = onAbort(signal, cancel);
  try {
    for (;;) {
      const { done, value } = await reader.read().catch((cause: unknown) => {
        throw signal?.aborted ? abortError(signal) : cut(cause);
      });
      if (signal?.aborted) throw abortError(signal);
      yield decoder.decode(value, { stream: !done });
      if (done) return;
    }
  } finally {
    stopListening();
    cancel();
  }
}

function parse(data: string): unknown {
  try {
    return JSON.parse(data);
  } catch (cause) {
    throw brokenStream(
      `an event is no JSON, and begins ${JSON.stringify(data.slice(0, 100))}`,
      cause,
    );
  }
}

function cut(cause?: unknown): ThroughlineError {
  const message = "The agent's reply was cut off: its connection ended.";
  return new ThroughlineError('offline', message, { cause });
}
