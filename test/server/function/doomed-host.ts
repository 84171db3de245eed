// A Host to be killed in mid-turn. One tool of its agent runs, and another is half written. Or, told
// to "Ask", it waits for an approval, and prints a line when that tool has begun to run.
import { createServer } from 'node:http';
import { createHost, sqlite } from '../../../server/index.ts';

async function* agent({ text, messages }) {
  if (text !== 'Ask') yield* look();
  else if (messages.length > 1) console.log('paying');
  else {
    yield { type: 'tool-input-available', toolCallId: 'asks', toolName: 'pay', input: {} };
    return yield { type: 'tool-approval-request', toolCallId: 'asks', approvalId: 'approval' };
  }
  await new Promise(() => {});
}

function* look() {
  yield 'Let me look.';
  yield { type: 'tool-input-available', toolCallId: 'runs', toolName: 'pay', input: { to: 'bo' } };
  yield { type: 'tool-input-start', toolCallId: 'cut', toolName: 'pay' };
  yield { type: 'tool-input-delta', toolCallId: 'cut', inputTextDelta: '{"to": "c' };
}

const host = await createHost({ agent, store: sqlite(process.argv[2]), authenticate: () => 'ada' });
const server = createServer().listen(0, '127.0.0.1', () => console.log(server.address().port));
host.attach(server);
