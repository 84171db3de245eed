import { setTimeout as sleep } from 'node:timers/promises';
import { memoryHost } from 'throughline/testing';

export const PERMISSION = {
  type: 'permission',
  id: 'may-i',
  title: 'Run a tool',
  options: [{ id: 'yes', label: 'Allow', allows: true }],
};
const QUESTION = {
  type: 'question',
  id: 'which',
  questions: [{ id: 'q', text: 'Which?', options: [{ label: 'A' }, { label: 'B' }] }],
};

export async function* agent({ text, ask }) {
  if (text === 'permission') await ask(PERMISSION);
  if (text === 'question') await ask(QUESTION);
  const words = { stream: 12, endless: Infinity }[text] ?? 0;
  for (let word = 1; word <= words; word++) yield await sleep(20, `word${word} `);
  yield 'Done';
}

export function memoryDriver() {
  const host = memoryHost({ agent });
  return {
    controls: host,
    adapter: () => host.adapter,
    seed(id, count) {
      for (let row = 0; row < count; row++) host.append(id, `Row ${row}`);
    },
    prompts: {
      stream: 'stream',
      endless: 'endless',
      permission: 'permission',
      question: 'question',
    },
    supports: { clientSessionIds: true, lookup: true, deduplication: true },
    delete: (id) => host.delete(id),
    disconnect() {
      host.setOnline(false);
      host.setOnline(true);
    },
    restart() {},
  };
}
