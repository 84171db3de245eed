// A language model on loopback for real coding agents. It obeys prompts that start with "Please":
// an agent would take a leading slash for one of its own commands.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { listen } from '../../support/ports.ts';

export const FILE = 'login.js';
export const BEFORE = 'check(user);\nlogin();\n';
export const AFTER = 'login();\n';
export const PLAN = '## Plan\n\n1. Read the code\n2. Mend the fault';

const CHECK = String.raw`grep -q check ${FILE} && printf '\e[31mFAIL\e[0m still checks\n' || printf '\e[32mPASS\e[0m logs in\n'`;
const SUMMARY = `I removed the second check from \`${FILE}\`.

| test | before | after |
| --- | --- | --- |
| logs in | fails | passes |`;

/**
 * What the model does for a prompt, a step for each of its calls: a tool call, words, or a function
 * of the request that gives one.
 */
function stepsFor(prompt, tools) {
  const [, verb, rest] = /^Please (\w+) ?(.*)/s.exec(prompt) ?? [];
  const edit = () => tools.edit(FILE, BEFORE, AFTER);
  switch (verb) {
    case 'count':
      return [Array.from({ length: Number(rest) }, (_, n) => `${n ? ' ' : ''}word${n + 1}`)];
    case 'run':
      return [tools.run(rest), ['Ran it.']];
    case 'start':
      return [tools.start(rest), ['Started it.']];
    case 'edit':
      return [...edit(), ['That is all.']];
    case 'mend':
      return [tools.run(CHECK), ...edit(), tools.run(CHECK), [SUMMARY]];
    case 'overwrite':
      return [...tools.overwrite(FILE, rest), ['That is all.']];
    case 'ask':
      return [tools.ask('Which one?', ['A', 'B']), ['Thank you.']];
    case 'plan':
      return [...tools.propose(PLAN), ['That is all.']];
    default:
      return [['You ', 'said: ', prompt]];
  }
}

/**
 * `api` reads a provider's requests and writes its events. `tools` makes the agent's tool calls.
 * `script` gives the steps for a prompt.
 */
export async function startModel(api, tools, script = stepsFor) {
  const requests = [];

  function decide(body) {
    // Calls without tools ask for a title or a summary.
    if (!body.tools?.length) return ['Scripted title'];
    requests.push(body);
    const items = api.read(body);
    const at = items.findLastIndex(({ text }) => text?.startsWith('Please '));
    const since = items.slice(at + 1);
    if (since.some(({ text }) => text?.includes('<task-notification>'))) return ['It has ended.'];
    const steps = script(items[at]?.text.trim() ?? '', tools);
    const step = steps[Math.min(since.filter(({ result }) => result).length, steps.length - 1)];
    return typeof step === 'function' ? step(body) : step;
  }

  async function answer(request, response) {
    const body = await json(request);
    if (!api.streams(request.url, body)) {
      response.setHeader('content-type', 'application/json');
      return void response.end(JSON.stringify(api.otherwise));
    }
    const step = decide(body);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of Array.isArray(step) ? api.say(step) : api.call(step)) {
      if (response.destroyed) return;
      response.write(
        `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`,
      );
      await sleep(20);
    }
    response.end();
  }

  const server = createServer((request, response) => {
    if (request.method !== 'POST') return void response.writeHead(404).end();
    answer(request, response).catch((error) => response.destroy(error));
  });
  return {
    url: `http://127.0.0.1:${await listen(server)}`,
    /** The body of each request that offered tools. */
    requests,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
