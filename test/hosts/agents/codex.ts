import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { NODE, nodeIn } from './node.ts';

function response(started, deltas, item) {
  const id = `resp_${randomUUID()}`;
  const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
  return [
    { type: 'response.created', response: { id } },
    { type: 'response.output_item.added', item: started },
    ...deltas.map((delta) => ({ type: 'response.output_text.delta', delta })),
    { type: 'response.output_item.done', item },
    { type: 'response.completed', response: { id, usage } },
  ];
}

const exec = (cmd, yield_time_ms) => ({ name: 'exec_command', input: { cmd, yield_time_ms } });
const prefixed = (sign, text) => text.replace(/^(?=.)/gm, sign);

const config = (modelUrl) => `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
[analytics]
enabled = false
[model_providers.scripted]
name = "Scripted"
base_url = "${modelUrl}/v1"
wire_api = "responses"
`;

export const codex = {
  packages: { '@agentclientprotocol/codex-acp': '2.14.1', '@openai/codex': '0.177.4', ...NODE },

  /** OpenAI's Responses API. */
  api: {
    streams: (url) => url.endsWith('/responses'),
    otherwise: {},
    read: ({ input }) =>
      input.flatMap(({ role, type, content }) =>
        role === 'user' ? content : [{ result: type === 'function_call_output' }],
      ),
    say(pieces) {
      const item = { type: 'message', id: `msg_${randomUUID()}`, role: 'assistant' };
      const content = [{ type: 'output_text', text: pieces.join('') }];
      return response({ ...item, content: [] }, pieces, { ...item, content });
    },
    call({ name, input }) {
      const call_id = `call_${randomUUID()}`;
      const item = { type: 'function_call', call_id, name, arguments: JSON.stringify(input) };
      return response(item, [], item);
    },
  },

  tools: () => ({
    run: (command) => exec(command, 10_000),
    start: (command) => exec(command, 250),
    edit(file, before, after) {
      const change = `*** Update File: ${file}\n@@\n${prefixed('-', before)}${prefixed('+', after)}`;
      return [exec(`apply_patch <<'EOF'\n*** Begin Patch\n${change}*** End Patch\nEOF`, 10_000)];
    },
  }),

  launch: ({ modules, modelUrl, home }) => ({
    argv: [nodeIn(modules), join(modules, '.bin', 'codex-acp')],
    env: {
      CODEX_HOME: join(home, '.codex'),
      CODEX_PATH: join(
        modules,
        '@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex',
      ),
    },
    files: { '.codex/config.toml': config(modelUrl) },
  }),
};
