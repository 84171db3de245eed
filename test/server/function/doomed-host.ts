// A Host to be killed in mid-turn: one tool of its agent runs, and another is half written.
import { createServer } from 'node:http';
import { createHost, sqlite } from '../../../server/index.ts';

async function* agent() {
  yield 'Let me look.';
  yield { type: 'tool-input-available', toolCallId: 'runs', toolName: 'pay', input: { to: 'bo' } };
  yield { type: 'tool-input-start', toolCallId: 'cut', toolName: 'pay' };
  yield { type: 'tool-input-delta', toolCallId: 'cut', inputTextDelta: '{"to": "c' };
  await new Promise(() => {});
}

const host = await createHost({ agent, store: sqlite(process.argv[2]), authenticate: () => 'ada' });
const server = createServer().listen(0, '127.0.0.1', () => console.log(server.address().port));
host.attach(server);
