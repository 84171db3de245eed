import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type * as acp from '@agentclientprotocol/sdk';

export interface Stage {
  readonly signal: AbortSignal;
  update(update: acp.SessionUpdate): Promise<void>;
  ask(
    request: Omit<acp.RequestPermissionRequest, 'sessionId'>,
  ): Promise<acp.RequestPermissionResponse>;
}

const HELP = `I am a scripted agent: I need no key, and I touch no files. Try these:

- \`/stream 200 20\` streams 200 words, one every 20 ms
- \`/tools 5\` thinks and calls five tools
- \`/permission\` asks before it calls a tool
- \`/markdown\` shows a list, a table and a code block

I repeat anything else. For a real agent, start the server with \`--agent "<command>"\`.`;

const MARKDOWN = `## A tour of Markdown

Text can be **bold**, *italic* or \`code\`.

1. Open this session in a second tab.
2. Stop the server.
3. Reload, and read on.

| state | meaning |
| --- | --- |
| waiting | saved here, not sent yet |
| queued | the Host has it, and the agent is busy |

\`\`\`ts
const session = sync.session(await sync.create());
await session.send('Run the tests');
\`\`\`

> Nothing typed is lost.`;

/** Acts out the reply to one prompt. */
export function play(prompt: string, stage: Stage): Promise<void> {
  const [command, first, second] = prompt.trim().split(/\s+/, 3);
  switch (command) {
    case '/stream':
      return streamWords(stage, count(first, 100), count(second, 20));
    case '/tools':
      return callTools(stage, count(first, 3));
    case '/permission':
      return askPermission(stage);
    case '/markdown':
      return say(stage, MARKDOWN);
    case '/help':
      return say(stage, HELP);
    default:
      return say(stage, `You said: ${prompt}`);
  }
}

function count(word: string | undefined, otherwise: number): number {
  return word && /^\d{1,7}$/.test(word) ? Number(word) : otherwise;
}

function chunk(stage: Stage, kind: 'message' | 'thought', text: string): Promise<void> {
  return stage.update({ sessionUpdate: `agent_${kind}_chunk`, content: { type: 'text', text } });
}

/** Streams in at most 20 pieces, never cut inside a character. */
async function say(stage: Stage, text: string): Promise<void> {
  const size = Math.max(4, Math.ceil(text.length / 20));
  for (const piece of text.match(new RegExp(`.{1,${size}}`, 'gsu')) ?? []) {
    await chunk(stage, 'message', piece);
    await sleep(10, undefined, { signal: stage.signal });
  }
}

async function streamWords(stage: Stage, words: number, delayMs: number): Promise<void> {
  for (let n = 1; n <= words; n++) {
    await chunk(stage, 'message', n === 1 ? 'word1' : ` word${n}`);
    if (delayMs > 0) await sleep(delayMs, undefined, { signal: stage.signal });
  }
}

async function callTools(stage: Stage, calls: number): Promise<void> {
  await chunk(stage, 'thought', 'I should read the notes ');
  await chunk(stage, 'thought', 'before I answer.');
  for (let n = 1; n <= calls; n++) {
    const toolCallId = randomUUID();
    const path = `notes/${n}.md`;
    await stage.update({
      sessionUpdate: 'tool_call',
      toolCallId,
      title: `Read ${path}`,
      kind: 'read',
      status: 'in_progress',
      rawInput: { path },
    });
    await sleep(5, undefined, { signal: stage.signal });
    await finishTool(stage, toolCallId, 'completed', `This is note ${n}.`);
  }
  await say(stage, `Called ${calls} ${calls === 1 ? 'tool' : 'tools'}.`);
}

async function askPermission(stage: Stage): Promise<void> {
  const toolCall = {
    toolCallId: randomUUID(),
    title: 'Run the tests',
    kind: 'execute',
    status: 'pending',
    rawInput: { command: 'npm test' },
  } as const;
  await stage.update({ sessionUpdate: 'tool_call', ...toolCall });
  const { outcome } = await stage.ask({
    toolCall,
    options: [
      { optionId: 'allow', name: 'Allow', kind: 'allow_once' },
      { optionId: 'deny', name: 'Deny', kind: 'reject_once' },
    ],
  });
  if (outcome.outcome === 'cancelled') return;
  const allowed = outcome.optionId === 'allow';
  if (allowed) await finishTool(stage, toolCall.toolCallId, 'completed', 'Pretended to run them.');
  else await finishTool(stage, toolCall.toolCallId, 'failed', 'Permission was refused.');
  await say(stage, allowed ? 'Allowed' : 'Denied');
}

function finishTool(
  stage: Stage,
  toolCallId: string,
  status: acp.ToolCallStatus,
  text: string,
): Promise<void> {
  return stage.update({
    sessionUpdate: 'tool_call_update',
    toolCallId,
    status,
    content: [{ type: 'content', content: { type: 'text', text } }],
  });
}
