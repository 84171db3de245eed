// An ACP agent whose prompt is a JSON list of tool calls. It asks about all of them at once, and
// replies with the options that were chosen.
import { createInterface } from 'node:readline';

const OPTIONS = [
  { optionId: 'always', name: 'Always allow', kind: 'allow_always' },
  { optionId: 'once', name: 'Allow', kind: 'allow_once' },
  { optionId: 'deny', name: 'Deny', kind: 'reject_once' },
];

const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const waiting = new Map();
let count = 0;

function ask(sessionId, call) {
  const id = `call-${++count}`;
  const params = { sessionId, toolCall: { toolCallId: id, ...call }, options: OPTIONS };
  send({ id, method: 'session/request_permission', params });
  return new Promise((resolve) => waiting.set(id, resolve));
}

const METHODS = {
  initialize: () => ({ protocolVersion: 1 }),
  'session/new': () => ({ sessionId: `session-${++count}` }),
  async 'session/prompt'({ sessionId, prompt }) {
    const answers = await Promise.all(
      JSON.parse(prompt[0].text).map((call) => ask(sessionId, call)),
    );
    const text = `Chosen: ${answers.map(({ outcome }) => outcome.optionId).join(', ')}`;
    const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } };
    send({ method: 'session/update', params: { sessionId, update } });
    return { stopReason: 'end_turn' };
  },
};

async function receive(line) {
  const { id, method, params, result } = JSON.parse(line);
  if (!method) waiting.get(id)(result);
  else if (id !== undefined) send({ id, result: (await METHODS[method]?.(params)) ?? {} });
}

createInterface(process.stdin).on('line', (line) => void receive(line));
