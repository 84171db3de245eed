// Kandev's agent in the tests. It runs the scripted agent, and answers two more prompts itself:
//   /question      asks through the MCP server that Kandev gives every agent
//   /play <JSON>   acts out a list of steps: `{ update }`, `{ permission }` or `{ questions }`
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const QUESTION = {
  id: 'pick',
  prompt: 'A or B?',
  options: ['A', 'B'].map((label) => ({ label, description: `Choose ${label}` })),
};

const scripted = spawn(process.execPath, [process.argv[2]], { stdio: ['pipe', 'pipe', 'inherit'] });
const write = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
createInterface(scripted.stdout).on('line', (line) => {
  const message = JSON.parse(line);
  // Kandev names its MCP server only to an agent that says it can reach one.
  const capabilities = message.result?.agentCapabilities;
  if (capabilities) capabilities.mcpCapabilities = { http: true };
  write(message);
});

const replies = new Map();
let mcpUrl;
let turn;

async function mcp(method, params, headers) {
  return fetch(mcpUrl, {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
    signal: turn.signal,
  });
}

async function askUser(questions, context) {
  const clientInfo = { name: 'test', version: '1' };
  const hello = await mcp('initialize', { protocolVersion: '2025-03-26', clientInfo });
  const session = { 'mcp-session-id': hello.headers.get('mcp-session-id') };
  const call = { name: 'ask_user_question_kandev', arguments: { questions, context } };
  return (await mcp('tools/call', call, session)).text();
}

async function play(sessionId, steps) {
  const send = (update) => write({ method: 'session/update', params: { sessionId, update } });
  const say = (text) =>
    send({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
  for (const { update, permission, questions, context } of steps) {
    turn.signal.throwIfAborted();
    if (update) send(update);
    if (questions) say(`Answered: ${await askUser(questions, context)}`);
    if (!permission) continue;
    const id = crypto.randomUUID();
    write({ id, method: 'session/request_permission', params: { sessionId, ...permission } });
    await new Promise((resolve) => replies.set(id, resolve));
  }
}

function stepsOf({ prompt }) {
  const text = prompt.map((block) => block.text ?? '').join('');
  if (text === '/question') return [{ questions: [QUESTION] }];
  return text.startsWith('/play ') ? JSON.parse(text.slice('/play '.length)) : undefined;
}

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  mcpUrl ??= params?.mcpServers?.find(({ type }) => type === 'http')?.url;
  if (method === 'session/cancel') turn?.abort();
  const steps = method === 'session/prompt' && stepsOf(params);
  if (steps) {
    turn = new AbortController();
    void play(params.sessionId, steps).then(
      () => write({ id, result: { stopReason: 'end_turn' } }),
      () => write({ id, result: { stopReason: 'cancelled' } }),
    );
  } else if (replies.has(id)) replies.get(id)();
  else scripted.stdin.write(`${line}\n`);
}
scripted.stdin.end();
