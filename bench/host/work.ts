// What the agents say, on the Host and on the floor.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

export const PIECES_PER_SECOND = 50;
const PIECE_BYTES = 40;
const UPDATE_BYTES = 100;

const NOISE = randomBytes(2 ** 20).toString('base64url');

/** Pads with text that the database cannot compress away. */
function padded(text, length) {
  const at = Math.floor(Math.random() * (NOISE.length - length));
  return text + NOISE.slice(at, at + length - text.length);
}

/** Microseconds on a clock that all processes of this machine share. */
export const stamp = () => Number(process.hrtime.bigint() / 1000n);

/**
 * Pieces that each hold the time at which they were due. A server that falls behind makes them late,
 * and that counts against it.
 */
export async function* timedPieces(seconds) {
  const start = stamp();
  for (let count = 0; count < seconds * PIECES_PER_SECOND; count++) {
    const due = start + (count * 1e6) / PIECES_PER_SECOND;
    if (due > stamp()) await sleep((due - stamp()) / 1000);
    yield padded(`@${due};`, PIECE_BYTES);
  }
}

/** Ten pieces at a time, with a millisecond between. */
export async function* longReply(bytes) {
  for (let count = 0; count < bytes / PIECE_BYTES; count++) {
    if (count % 10 === 0) await sleep(1);
    yield padded(' ', PIECE_BYTES);
  }
}

/** The AI SDK reports a running tool's output whole each time. */
export async function* growingOutput(bytes) {
  const toolCallId = 'call';
  yield { type: 'tool-input-available', toolCallId, toolName: 'build', input: {} };
  let output = '';
  while (output.length < bytes) {
    await sleep(2);
    output += padded('\n', UPDATE_BYTES);
    yield { type: 'tool-output-available', toolCallId, output, preliminary: output.length < bytes };
  }
}
