import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { NODE, nodeIn } from './node.ts';

function message(block, deltas, stop_reason) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const start = {
    id: `msg_${randomUUID()}`,
    type: 'message',
    role: 'assistant',
    model: 'scripted',
    content: [],
    usage,
  };
  return [
    { type: 'message_start', message: start },
    { type: 'content_block_start', index: 0, content_block: block },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index: 0, delta })),
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason }, usage },
    { type: 'message_stop' },
  ];
}

export const claudeCode = {
  packages: { '@agentclientprotocol/claude-agent-acp': '0.117.1', ...NODE },

  /** Anthropic's Messages API. */
  api: {
    streams: (_url, body) => body.stream,
    otherwise: { input_tokens: 1 },
    read: ({ messages }) =>
      messages
        .filter(({ role }) => role !== 'assistant')
        .flatMap(({ content }) => (typeof content === 'string' ? [{ text: content }] : content))
        .map(({ type, text }) => ({ text, result: type === 'tool_result' })),
    say: (pieces) =>
      message(
        { type: 'text', text: '' },
        pieces.map((text) => ({ type: 'text_delta', text })),
        'end_turn',
      ),
    call: ({ name, input }) =>
      message(
        { type: 'tool_use', id: `toolu_${randomUUID()}`, name, input: {} },
        [{ type: 'input_json_delta', partial_json: JSON.stringify(input) }],
        'tool_use',
      ),
  },

  tools: (cwd) => ({
    run: (command) => ({ name: 'Bash', input: { command, description: 'Run a command' } }),
    start: (command) => ({ name: 'Bash', input: { command, run_in_background: true } }),
    // It edits only a file that it has read.
    edit: (file, old_string, new_string) => [
      { name: 'Read', input: { file_path: join(cwd, file) } },
      { name: 'Edit', input: { file_path: join(cwd, file), old_string, new_string } },
    ],
    overwrite: (file, content) => [
      { name: 'Read', input: { file_path: join(cwd, file) } },
      { name: 'Write', input: { file_path: join(cwd, file), content } },
    ],
    ask(question, labels) {
      const options = labels.map((label) => ({ label, description: `Take ${label}` }));
      const questions = [{ question, header: 'Choice', options, multiSelect: false }];
      return { name: 'AskUserQuestion', input: { questions } };
    },
    propose: (plan) => [
      { name: 'EnterPlanMode', input: {} },
      (request) => {
        const file_path = /[^\s"]+\/plans\/[\w-]+\.md/.exec(JSON.stringify(request))[0];
        return { name: 'Write', input: { file_path, content: plan } };
      },
      { name: 'ExitPlanMode', input: {} },
    ],
  }),

  launch: ({ modules, modelUrl }) => ({
    argv: [nodeIn(modules), join(modules, '.bin', 'claude-agent-acp')],
    env: {
      ANTHROPIC_BASE_URL: modelUrl,
      ANTHROPIC_API_KEY: 'unused',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    },
    files: {},
  }),
};
