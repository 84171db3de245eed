// The agent of every node. It obeys the prompts in test/hosts/real-host.ts, and the soak's.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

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

/** `log` is a file, shared by the nodes, that gets a line for each turn that an agent is given. */
export const clusterAgent = (log, node) => ({
  takesFiles: true,
  replaces: true,

  async run({ session, prompt, signal }) {
    const text = prompt.parts.map((part) => part.text).join('');
    appendFileSync(log, `${JSON.stringify({ node, session: session.id, text })}\n`);
    const [command, first, second] = text.split(' ');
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
