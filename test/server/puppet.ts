// Drives puppet-agent.js.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { startAgent } from './runner-session.ts';

const PUPPET = fileURLToPath(new URL('puppet-agent.js', import.meta.url));

export const END = { result: { stopReason: 'end_turn' } };
export const CANCEL = { awaits: 'session/cancel' };
export const text = (words) => ({ type: 'text', text: words });
export const say = (words) => ({ sessionUpdate: 'agent_message_chunk', content: text(words) });
export const call = (fields?) => ({
  sessionUpdate: 'tool_call',
  toolCallId: 't',
  title: 'Tool',
  ...fields,
});
export const change = (fields) => ({
  sessionUpdate: 'tool_call_update',
  toolCallId: 't',
  ...fields,
});
export const permission = (fields?) => ({
  method: 'session/request_permission',
  params: {
    toolCall: { toolCallId: 't', title: 'Tool', ...fields },
    options: [
      { optionId: 'yes', name: 'Yes', kind: 'allow_once' },
      { optionId: 'no', name: 'No', kind: 'reject_once' },
    ],
  },
});

/** `answers` gives the steps with which it answers a method. */
export function setUpPuppet(answers = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'throughline-puppet-'));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true, maxRetries: 3 }));
  const answerWith = (value) => writeFileSync(join(cwd, 'answers.json'), JSON.stringify(value));
  answerWith(answers);
  writeFileSync(join(cwd, 'received.jsonl'), '');

  return {
    command: { argv: [process.execPath, PUPPET], cwd },
    cwd,
    answerWith,

    /** With no method, the answers to its own requests. */
    received: (method?) =>
      readFileSync(join(cwd, 'received.jsonl'), 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter((message) => message.method === method),
  };
}

/** The puppet with no Host. */
export function startPuppet(answers?) {
  const puppet = setUpPuppet(answers);
  const open = startAgent(puppet.command);
  return {
    ...puppet,
    runner: open.runner,
    open(memory?) {
      const session = open(memory);
      return Object.assign(session, { play: (...steps) => session.turn(JSON.stringify(steps)) });
    },
  };
}

/** Unlike `vi.waitUntil`, it leaves fake timers alone. */
export async function eventually(condition) {
  for (const deadline = Date.now() + 50_000; Date.now() < deadline; await sleep(10)) {
    const value = condition();
    if (value) return value;
  }
  throw new Error(`This never held: ${condition}`);
}

/** A zombie has ended: it only waits for a parent to notice. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)]).includes('Z');
  } catch (error) {
    if (error.code === 'ENOENT') throw error;
    return false;
  }
}
