// What happened before the library's fixtures were written. Change it only by adding.
import { setTimeout as sleep } from 'node:timers/promises';

export const PROMPTS = [
  { user: 'ann', session: 'whole', id: 'p1', text: 'Héllo\0 \ud83d', file: 'some bytes' },
  { user: 'bob', session: 'whole', id: 'p1', text: 'His own' },
  { user: 'ann', session: 'deleted', id: 'p2', text: 'Forget this' },
  { user: 'ann', session: 'asking', id: 'p3', text: 'ask' },
  { user: 'ann', session: 'cut', id: 'p4', text: 'hang' },
  { user: 'ann', session: 'cut', id: 'p5', text: 'Queued' },
];

export async function* agent({ text, messages }) {
  const toolCallId = 'call';
  if (messages.at(-1).role === 'assistant') {
    yield { type: 'tool-output-available', toolCallId, output: 'approved' };
    return;
  }
  yield { type: 'start', messageId: 'reply', messageMetadata: { tokens: 3 } };
  yield { type: 'text-start', id: 't' };
  for (const delta of ['re: ', text]) {
    yield { type: 'text-delta', id: 't', delta };
    await sleep(50);
  }
  if (text === 'hang') await new Promise(() => {});
  yield { type: 'text-end', id: 't' };
  yield { type: 'tool-input-available', toolCallId, toolName: 'look', input: { at: 1 } };
  yield text === 'ask'
    ? { type: 'tool-approval-request', toolCallId, approvalId: 'approval' }
    : { type: 'tool-output-available', toolCallId, output: { saw: [true] } };
}
