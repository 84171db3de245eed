import { setImmediate } from 'node:timers/promises';
import { ignore, onAbort } from '../../../src/shared/async.ts';
import { brokenStream } from '../../../src/shared/ui-messages/chunks.ts';

/** An agent that never waits for anything must still let the process serve others, and its stop. */
const PIECES_BETWEEN_PAUSES = 256;

/** Hands over each piece of what an agent function returned, until its end or an abort. */
export async function readOutput(
  output: unknown,
  signal: AbortSignal,
  take: (piece: unknown) => void,
): Promise<void> {
  if (typeof output === 'string') return signal.aborted ? undefined : take(output);
  const source = open(output);
  // The turn is over by then, so there is nobody to tell if the agent's cleanup fails.
  const stopListening = onAbort(signal, () => void source.cancel().catch(ignore));
  for (let count = 1; !signal.aborted; count++) {
    const { done, value } = await source.read();
    if (done) return stopListening();
    if (!signal.aborted) take(value);
    if (count % PIECES_BETWEEN_PAUSES === 0) await setImmediate();
  }
}

interface OutputReader {
  read(): Promise<{ done?: boolean; value?: unknown }>;
  cancel(): Promise<unknown>;
}

function open(output: unknown): OutputReader {
  // A reader can cancel a stream that is silent. An iterator would first wait for its next piece.
  if (output instanceof ReadableStream) return output.getReader();
  if (output instanceof Object && Symbol.asyncIterator in output) {
    const iterator = (output as AsyncIterable<unknown>)[Symbol.asyncIterator]();
    return { read: () => iterator.next(), cancel: async () => iterator.return?.() };
  }
  throw brokenStream(
    'the agent function returned no string, stream or async iterable. With the AI SDK, return ' +
      'streamText(…).toUIMessageStream()',
  );
}
