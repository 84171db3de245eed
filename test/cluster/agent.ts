// The agent of every node. It obeys the prompts in test/hosts/real-host.ts, and the soak's.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { functionRunner } from '../../server/agents/function/index.ts';

const PERMISSION = {
  type: 'permission',
  title: 'Write a file',
  options: [
    { id: 'allow', label: 'Allow', allows: true },
    { id: 'deny', label: 'Deny', allows: false },
  ],
};

const saying = (text) => ({ role: 'agent', parts: [{ type: 'text', text }] });

async function say(session, words, pauseMs, signal) {
  const row = session.addRow(saying(words[0]));
  for (const word of words.slice(1)) {
    await sleep(pauseMs);
    if (signal.aborted) break;
    row.append(0, ` ${word}`);
  }
  row.end();
}

/**
 * Writes `count` pieces of the form `name:number:time`, in a new row every 500 ms. It takes no
 * notice of an abort, so only the Host can keep it from writing once its node has lost the turn.
 */
async function work(session, name, count) {
  let row;
  let rowStart = 0;
  for (let number = 0; number < count; number++) {
    const piece = `${name}:${number}:${Date.now()} `;
    if (Date.now() - rowStart < 500) row.append(0, piece);
    else {
      row?.end();
      rowStart = Date.now();
      row = session.addRow(saying(piece));
    }
    await sleep(50);
  }
}

/** Asks whether it may call a tool, and is called again with the answer, on any node. */
const approving = (note) =>
  functionRunner(async function* ({ messages, sessionId }) {
    const toolCallId = 'call';
    const { approval } = messages.at(-1).parts.at(-1);
    if (!approval) {
      yield { type: 'tool-input-available', toolCallId, toolName: 'pay', input: {} };
      yield { type: 'tool-approval-request', toolCallId, approvalId: 'approval' };
    } else if (approval.approved) {
      note(sessionId, 'tool');
      // Time for a fault to strike between the deed and its record.
      await sleep(500);
      yield { type: 'tool-output-available', toolCallId, output: 'paid' };
    } else yield { type: 'tool-output-denied', toolCallId };
  });

/** `log` is a file, shared by the nodes, that gets a line for each prompt and tool that is run. */
export function clusterAgent(log, node) {
  const note = (session, text) =>
    appendFileSync(log, `${JSON.stringify({ node, session, text })}\n`);
  return commands(note, approving(note));
}

const commands = (note, approvals) => ({
  withAnswer: approvals.withAnswer,
  takesFiles: true,
  replaces: true,

  async run(turn) {
    const { session, prompt, answers, signal } = turn;
    const text = prompt.parts.map((part) => part.text).join('');
    if (!answers) note(session.id, text);
    const [command, first, second] = text.split(' ');
    if (command === '/approve') return approvals.run(turn);
    if (command === '/work') return work(session, first, Number(second));
    if (command === '/stream') {
      const words = Array.from({ length: Number(first) }, (_, index) => `word${index + 1}`);
      return say(session, words, Number(second), signal);
    }
    if (command !== '/permission') return say(session, `You said: ${text}`.split(' '), 10, signal);
    const answer = await session.ask(PERMISSION, signal);
    if (answer) await say(session, [answer.optionId === 'allow' ? 'Allowed' : 'Denied']);
  },

  async call(session, method, { count }) {
    if (method !== 'seed') throw new Error(`There is no method ${method}.`);
    for (let number = 1; number <= count; number++) session.addRow(saying(`Row ${number}`)).end();
    // Writes are committed in order, so this waits for the rows.
    await session.remember(count);
  },
});
