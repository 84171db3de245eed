// Reads what an agent function returned, piece by piece.

import { setImmediate } from 'node:timers/promises';
import { ignore, onAbort } from '../../../src/shared/async.ts';
import { brokenStream } from '../../../src/shared/ui-messages/chunks.ts';
import { readChunks, readText } from '../../../src/shared/ui-messages/stream.ts';

/**
 * The SDK answers an abort with an `abort` chunk, and tells `onFinish` so only if that chunk is read.
 * Its streams get this long for it before they are cancelled.
 */
const WIND_DOWN_MS = 1000;
/** How much of a refusal's body is quoted. */
const QUOTED_CHARS = 1000;

interface Source {
  read(): Promise<{ done?: boolean; value?: unknown }>;
  cancel(): Promise<unknown>;
  /** Whether it is worth reading after an abort. Reading a generator runs more of its code. */
  windsDown: boolean;
}

/** Hands over each piece, until the end or an abort. After an abort it may go on for a moment. */
export async function readOutput(
  output: unknown,
  signal: AbortSignal,
  take: (piece: unknown) => Promise<void>,
): Promise<void> {
  if (typeof output === 'string') return signal.aborted ? undefined : take(output);
  const source = open(output);
  let cancelled = false;
  let timer: NodeJS.Timeout | undefined;
  const cancel = (): void => {
    // The turn is over by then, so there is nobody to tell if the agent's cleanup fails.
    if (!cancelled) source.cancel().catch(ignore);
    cancelled = true;
  };
  const stopListening = onAbort(signal, () => {
    if (source.windsDown) timer = setTimeout(cancel, WIND_DOWN_MS).unref();
    else cancel();
  });

  try {
    while (!cancelled) {
      const { done, value } = await source.read();
      if (done) return;
      const type = (value as { type?: unknown } | null | undefined)?.type;
      source.windsDown ||= type === 'start';
      if (!signal.aborted) await take(value);
      else if (type === undefined || type === 'abort' || type === 'finish') return;
      else await setImmediate();
    }
  } finally {
    stopListening();
    clearTimeout(timer);
    cancel();
  }
}

function open(output: unknown): Source {
  if (output instanceof ReadableStream) {
    // A reader can cancel a stream that is silent. An iterator would first wait for its next piece.
    const reader = output.getReader();
    return { read: () => reader.read(), cancel: () => reader.cancel(), windsDown: true };
  }
  if (output instanceof Object && Symbol.asyncIterator in output) {
    const iterator = (output as AsyncIterable<unknown>)[Symbol.asyncIterator]();
    const cancel = async () => iterator.return?.();
    return { read: () => iterator.next(), cancel, windsDown: false };
  }
  // Frameworks and HTTP clients bring `Response` classes of their own.
  if (output instanceof Object && 'ok' in output && 'headers' in output) {
    return openResponse(output as Response);
  }
  throw brokenStream(
    'the agent function returned no string, stream, async iterable or Response. With the AI SDK, ' +
      'return streamText(…).toUIMessageStream()',
  );
}

function openResponse(response: Response): Source {
  const { headers, ok } = response;
  const type = headers.get('content-type') ?? 'text/plain';
  const hasChunks =
    /^text\/event-stream/i.test(type) || headers.has('x-vercel-ai-ui-message-stream');
  const hasText = /^text\/(plain|markdown)/i.test(type);
  const read = !ok || !(hasChunks || hasText) ? refuse : hasChunks ? readChunks : readText;
  const reading = new AbortController();
  const pieces = read(response, reading.signal);
  const cancel = async () => reading.abort();
  return { read: () => pieces.next(), cancel, windsDown: read === readChunks };
}

/** The body may hold what only the server's owner should see, so this is no `ThroughlineError`. */
function refuse(response: Response, signal: AbortSignal): { next(): Promise<never> } {
  const { ok, status, headers } = response;
  const fault = ok
    ? `is ${headers.get('content-type')}, and neither a UI message stream nor plain text`
    : `has the status ${status}`;
  return {
    async next() {
      let body = '';
      try {
        for await (const text of readText(response, signal)) {
          if ((body += text).length >= QUOTED_CHARS) break;
        }
      } catch {
        // What came of the body is quoted.
      }
      throw new Error(`The agent's response ${fault}: ${body.slice(0, QUOTED_CHARS)}`);
    },
  };
}
