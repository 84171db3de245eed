import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type * as acp from '@agentclientprotocol/sdk';
import { COLOURED_LINES, DIFF, LONG_COMMAND, MARKDOWN, PROPOSAL, STEPS } from './samples.ts';

export interface Stage {
  readonly signal: AbortSignal;
  update(update: acp.SessionUpdate): Promise<void>;
  ask(
    request: Omit<acp.RequestPermissionRequest, 'sessionId'>,
  ): Promise<acp.RequestPermissionResponse>;
  elicit(message: string, form: acp.ElicitationSchema): Promise<acp.CreateElicitationResponse>;
  /** Whether the session's mode is the one that never asks. */
  readonly unattended: boolean;
}

interface Scene {
  readonly description: string;
  readonly hint?: string;
  play(stage: Stage, first?: string, second?: string): Promise<void>;
}

const ONCE: acp.PermissionOption[] = [
  { optionId: 'allow', name: 'Allow', kind: 'allow_once' },
  { optionId: 'deny', name: 'Deny', kind: 'reject_once' },
];

/** The broadest grant comes first, as with Claude Code and Gemini CLI. */
const ALWAYS_FIRST: acp.PermissionOption[] = [
  { optionId: 'always', name: 'Always allow', kind: 'allow_always' },
  ...ONCE,
];

const SCENES = new Map<string, Scene>(
  Object.entries({
    stream: {
      description: 'streams words, one every few milliseconds',
      hint: '200 20',
      play: (stage, words, delayMs) => streamWords(stage, count(words, 100), count(delayMs, 20)),
    },
    tools: {
      description: 'thinks and calls tools',
      hint: '5',
      play: (stage, calls) => callTools(stage, count(calls, 3)),
    },
    permission: {
      description: 'asks before it calls a tool',
      play: (stage) =>
        askPermission(
          stage,
          { title: 'Run the tests', kind: 'execute', rawInput: { command: 'npm test' } },
          ONCE,
        ),
    },
    edit: {
      description: 'asks to edit a file',
      play: (stage) => askPermission(stage, { title: 'Edit file', kind: 'edit', content: [DIFF] }),
    },
    script: {
      description: 'asks to run a long command',
      play: (stage) =>
        askPermission(stage, {
          title: 'Make a release',
          kind: 'execute',
          rawInput: { command: LONG_COMMAND, cwd: '/project' },
        }),
    },
    propose: {
      description: 'asks to go ahead with a plan',
      play: (stage) =>
        askPermission(stage, {
          title: 'Ready to code?',
          kind: 'switch_mode',
          rawInput: { plan: PROPOSAL },
        }),
    },
    question: { description: 'asks a question', play: askQuestion },
    colours: { description: 'runs a command that prints in colour', play: printColours },
    plan: { description: 'works through a plan', play: followPlan },
    markdown: {
      description: 'shows a list, a table and a code block',
      play: (stage) => say(stage, MARKDOWN),
    },
    help: {
      description: 'lists these commands',
      play: (stage): Promise<void> => say(stage, help()),
    },
  } satisfies Record<string, Scene>),
);

export const COMMANDS: acp.AvailableCommand[] = [...SCENES].map(
  ([name, { description, hint }]) => ({
    name,
    description,
    input: hint ? { hint } : undefined,
  }),
);

/** Acts out the reply to one prompt. */
export function play(prompt: string, stage: Stage): Promise<void> {
  const [command = '', first, second] = prompt.trim().split(/\s+/, 3);
  const scene = command.startsWith('/') ? SCENES.get(command.slice(1)) : undefined;
  return scene ? scene.play(stage, first, second) : say(stage, `You said: ${prompt}`);
}

function help(): string {
  const lines = [...SCENES].map(
    ([name, { description, hint }]) => `- \`/${name}${hint ? ` ${hint}` : ''}\` ${description}`,
  );
  return `I am a scripted agent: I need no key, and I touch no files. Try these:

${lines.join('\n')}

I repeat anything else. For a real agent, start the server with \`--agent "<command>"\`.`;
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

async function askPermission(
  stage: Stage,
  call: Omit<acp.ToolCall, 'toolCallId'>,
  options = ALWAYS_FIRST,
): Promise<void> {
  const toolCallId = randomUUID();
  const toolCall = { ...call, toolCallId, status: 'pending' } as const;
  await stage.update({ sessionUpdate: 'tool_call', ...toolCall });
  if (!stage.unattended) {
    const { outcome } = await stage.ask({ toolCall, options });
    if (outcome.outcome === 'cancelled') return;
    if (outcome.optionId === 'deny') {
      await finishTool(stage, toolCallId, 'failed', 'Permission was refused.');
      return say(stage, 'Denied');
    }
  }
  if (call.kind === 'execute')
    await finishTool(stage, toolCallId, 'completed', 'Pretended to run them.');
  else await stage.update({ sessionUpdate: 'tool_call_update', toolCallId, status: 'completed' });
  await say(stage, 'Allowed');
}

async function askQuestion(stage: Stage): Promise<void> {
  const oneOf = [
    { const: 'A', title: 'A', description: 'The first' },
    { const: 'B', title: 'B', description: 'The second' },
  ];
  const answer = await stage.elicit('Which one?', {
    properties: { choice: { type: 'string', description: 'Which one?', oneOf } },
    required: ['choice'],
  });
  const { content } = answer as acp.ElicitationAcceptAction;
  await say(stage, `You chose ${String(content?.['choice'] ?? 'nothing')}`);
}

/** Sends its output as Codex does. */
async function printColours(stage: Stage): Promise<void> {
  const toolCallId = randomUUID();
  await stage.update({
    sessionUpdate: 'tool_call',
    toolCallId,
    title: 'npm test',
    kind: 'execute',
    status: 'in_progress',
    rawInput: { command: 'npm test' },
  });
  for (const data of COLOURED_LINES) {
    await sleep(20, undefined, { signal: stage.signal });
    const _meta = { terminal_output_delta: { data } };
    await stage.update({ sessionUpdate: 'tool_call_update', toolCallId, _meta });
  }
  await stage.update({ sessionUpdate: 'tool_call_update', toolCallId, status: 'completed' });
  await say(stage, 'One test fails.');
}

/** Ends with one step in each state. */
async function followPlan(stage: Stage): Promise<void> {
  for (const current of [0, 1]) {
    const entries = STEPS.map((content, n): acp.PlanEntry => ({
      content,
      priority: 'medium',
      status: n < current ? 'completed' : n === current ? 'in_progress' : 'pending',
    }));
    await stage.update({ sessionUpdate: 'plan', entries });
    await sleep(100, undefined, { signal: stage.signal });
  }
  await say(stage, 'I am at the second step.');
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
