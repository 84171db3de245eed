import { randomUUID } from 'node:crypto';
import { functionRunner } from '../../../server/agents/function/index.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';

/** One session with an agent function, held in memory. */
export async function startChat(agent) {
  const rows = [];
  const requests = [];
  const logged = [];
  const runner = functionRunner(agent);
  const copy = (value) => JSON.parse(JSON.stringify(value));
  let turn;
  const session = {
    id: 'chat',
    user: 'ada',
    rows: async () => copy(rows),
    addRow(content) {
      const row = { id: randomUUID(), streaming: true, ...copy(content) };
      rows.push(row);
      return {
        id: row.id,
        append: (index, text) => void (row.parts[index].text += text),
        setPart: (index, part) => void (row.parts[index] = copy(part)),
        setData: (data) => void (row.data = copy(data)),
        end: () => delete row.streaming,
        remove: () => void rows.splice(rows.indexOf(row), 1),
      };
    },
    ask: (request, signal) =>
      new Promise((resolve) => {
        requests.push({ ...request, resolve });
        signal.addEventListener('abort', () => resolve(undefined));
      }),
  };
  return {
    logged,
    rows: session.rows,
    requests: async () => requests,
    answer: async (request, answer) =>
      requests.splice(requests.indexOf(request), 1)[0].resolve(answer),
    stop: async () => turn.abort(),
    async run(text) {
      const prompt = { id: randomUUID(), parts: [{ type: 'text', text }] };
      rows.push({ id: randomUUID(), role: 'user', promptId: prompt.id, parts: prompt.parts });
      turn = new AbortController();
      await runner.run({ session, prompt, signal: turn.signal }).catch((error) => {
        logged.push(error);
        const text = error instanceof ThroughlineError ? error.message : 'The agent failed.';
        session.addRow({ role: 'system', parts: [{ type: 'notice', level: 'error', text }] }).end();
      });
    },
  };
}
