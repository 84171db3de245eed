// An agent that misbehaves as its prompt, or its argument, says. It ignores cancel and the end of
// its input, and cannot load sessions.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [mode, gate] = process.argv.slice(2);
const write = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const STUBBORN = "process.on('SIGTERM', () => {}); setInterval(() => {}, 1e3); console.log('up')";
process.on('SIGTERM', () => {});
process.stdout.on('error', () => {});
setInterval(() => {}, 1000);

function prompt(id, { sessionId, prompt: [{ text }] }) {
  const update = (update) => write({ method: 'session/update', params: { sessionId, update } });
  const chunk = (content) => update({ sessionUpdate: 'agent_message_chunk', content });
  const say = (text) => chunk({ type: 'text', text });
  const done = () => write({ id, result: { stopReason: 'end_turn' } });
  switch (text) {
    case 'crash':
      say('Half a');
      console.error('out of cheese');
      return process.exit(3);
    case 'fail':
      return write({ id, error: { code: -32000, message: 'Authentication required' } });
    case 'hang':
      return say('Busy');
    case 'flood':
      return console.log('blah\n'.repeat(1000));
    case 'children': {
      const child = spawn(process.execPath, ['-e', STUBBORN]);
      return child.stdout.once('data', () => say(`${process.pid} ${child.pid}`));
    }
    case 'mutter':
      console.log('debug: 1\ndebug: 2');
      break;
    case 'null':
      return write({ id, result: null });
    default:
  }
  say(text === 'where' ? process.cwd() : 'Fine');
  done();
}

createInterface(process.stdin).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (mode === 'gated' && !existsSync(gate)) return writeFileSync(`${gate}.tried`, '');
  if (method === 'initialize') write({ id, result: { protocolVersion: mode === 'v9' ? 9 : 1 } });
  if (method === 'session/new') write({ id, result: { sessionId: randomUUID() } });
  if (method === 'session/prompt') prompt(id, params);
});
