// An agent whose prompt is a JSON list of steps. It takes its answers to other requests from
// `answers.json` in its folder, and logs what it receives to `received.jsonl`.
import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const write = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const waiting = new Map();
const next = (key) => new Promise((resolve) => waiting.set(key, resolve));

async function act(steps, id, sessionId) {
  for (const step of steps) {
    if (step.sessionUpdate)
      write({ method: 'session/update', params: { sessionId, update: step } });
    else if (step.sleepMs) await sleep(step.sleepMs);
    else if (step.awaits) await next(`${step.awaits} ${sessionId}`);
    else if (step.method) {
      const asked = randomUUID();
      write({ id: asked, method: step.method, params: { sessionId, ...step.params } });
      await next(asked);
    } else write({ id, ...step });
  }
}

for await (const line of createInterface(process.stdin)) {
  const message = JSON.parse(line);
  const { id, method, params } = message;
  appendFileSync('received.jsonl', `${JSON.stringify({ ...message, pid: process.pid })}\n`);
  waiting.get(method ? `${method} ${params.sessionId}` : id)?.();
  if (!method || id === undefined) continue;
  const sessionId = params.sessionId ?? randomUUID();
  const agentCapabilities = { sessionCapabilities: { resume: {}, close: {} } };
  const usual = [{ result: { protocolVersion: 1, agentCapabilities, sessionId } }];
  const steps =
    method === 'session/prompt'
      ? params.prompt[0].text
      : JSON.stringify(JSON.parse(readFileSync('answers.json', 'utf8'))[method] ?? usual);
  void act(JSON.parse(steps), id, sessionId);
}
