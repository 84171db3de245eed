// A language model for real Hosts: an OpenAI-style `/chat/completions` on loopback that obeys the
// prompts listed in real-host.ts.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { listen } from '../support/ports.ts';

interface ToolCall {
  name: string;
  arguments: object;
}

/** What differs between Hosts. */
export interface Dialect {
  /** `denied` reads the tool's result. */
  permission: ToolCall & { denied(result: string): boolean };
  /** Offers A and B. `chosen` reads the label from the tool's result. */
  question: ToolCall & { chosen(result: string): string };
  subagent: ToolCall;
  /** What the user typed, given the text of a user message; undefined if the Host injected it all. */
  typed?: (text: string) => string | undefined;
}

export const TITLE = 'Scripted title';

export async function startScriptedModel(dialect: Dialect) {
  const runs = new Map<string, number>();
  /** Every request's body, for tests of what a Host shows its model. */
  const requests = [];

  function decide({ messages, tools }) {
    // Hosts ask for a session's title in a call without tools.
    if (!tools?.length) return { pieces: [TITLE] };

    const typed = dialect.typed ?? ((text) => text);
    const turns = messages
      .map(({ role, content }) => ({
        role,
        text: role === 'user' ? typed(textOf(content)) : textOf(content),
      }))
      .filter(({ role, text }) => role !== 'system' && text !== undefined);
    const at = turns.findLastIndex(({ role }) => role === 'user');
    const prompt = turns[at]?.text ?? '';
    const result = turns.slice(at).findLast(({ role }) => role === 'tool')?.text;
    if (result === undefined) {
      runs.set(prompt, (runs.get(prompt) ?? 0) + 1);
      // Prompts that piled up during a turn share the next one.
      for (let i = at - 1; turns[i]?.role === 'user'; i--) {
        if (!runs.has(turns[i].text)) runs.set(turns[i].text, 1);
      }
    }
    return script(dialect, prompt, result);
  }

  const server = createServer((request, response) => {
    if (!request.url.endsWith('/chat/completions')) return void response.writeHead(404).end();
    json(request)
      .then((body) => {
        requests.push(body);
        return stream(response, body.model, decide(body));
      })
      .catch((error) => response.destroy(error));
  });
  const port = await listen(server);

  return {
    /** Any path that ends in `/chat/completions` is served. */
    url: `http://127.0.0.1:${port}`,
    requests,
    runs: (text: string) => runs.get(text) ?? 0,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

function script({ permission, question, subagent }: Dialect, prompt: string, result?: string) {
  const [command, count, delayMs] = prompt.trim().split(/\s+/);
  const useTool = (call, reply) => (result === undefined ? { call } : { pieces: [reply()] });
  switch (command) {
    case '/stream':
      return {
        pieces: Array.from({ length: Number(count) }, (_, i) => `${i ? ' ' : ''}word${i + 1}`),
        delayMs: Number(delayMs),
      };
    case '/permission':
      return useTool(permission, () => (permission.denied(result) ? 'Denied' : 'Allowed'));
    case '/question':
      return useTool(question, () => `You chose ${question.chosen(result)}`);
    case '/subagent':
      return useTool(subagent, () => 'Subagent done');
    default:
      return { pieces: ['You ', 'said: ', prompt], delayMs: 10 };
  }
}

async function stream(response, model, { pieces = [], delayMs = 0, call }) {
  const id = `chatcmpl-${randomUUID()}`;
  const write = (delta, finish_reason = null, usage) => {
    const choices = [{ index: 0, delta, finish_reason }];
    const chunk = { id, object: 'chat.completion.chunk', created: 0, model, choices, usage };
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  write({ role: 'assistant' });
  for (const content of pieces) {
    if (response.destroyed) return;
    write({ content });
    if (delayMs) await sleep(delayMs);
  }
  if (call) {
    const fn = { name: call.name, arguments: JSON.stringify(call.arguments) };
    write({
      tool_calls: [{ index: 0, id: `call_${randomUUID()}`, type: 'function', function: fn }],
    });
  }
  write({}, call ? 'tool_calls' : 'stop', {
    prompt_tokens: 1,
    completion_tokens: 1,
    total_tokens: 2,
  });
  response.end('data: [DONE]\n\n');
}

function textOf(content): string {
  return Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : (content ?? '');
}
