// The scripted agent, with each prompt that reaches it written to the file in its argument.
import { appendFileSync } from 'node:fs';

const decoder = new TextDecoder();
let partial = '';

process.stdin.on('data', (chunk) => {
  const lines = (partial + decoder.decode(chunk, { stream: true })).split('\n');
  partial = lines.pop();
  for (const { method, params } of lines.map((line) => JSON.parse(line))) {
    if (method !== 'session/prompt') continue;
    const text = params.prompt.map((block) => block.text).join('');
    appendFileSync(process.argv[2], `${JSON.stringify(text)}\n`);
  }
});
// Nothing may flow before the agent reads too.
process.stdin.pause();
await import('../../../server/agents/scripted/main.ts');
