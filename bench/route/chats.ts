// What every contender's server has stored, and what its model answers.
import { setTimeout as pause } from 'node:timers/promises';

export const MESSAGES = 80;
export const LONG_CHAT = { id: 'long', messages: 2000 };
export const PIECES = 1000;
export const PIECE_EVERY_MS = 5;

export const message = (id, role, text) => ({ id, role, parts: [{ type: 'text', text }] });

function chat(id, length, age) {
  const messages = Array.from({ length }, (_, at) =>
    message(`m${at}`, at % 2 ? 'assistant' : 'user', `${id} ${at}: ${'lorem ipsum '.repeat(20)}`),
  );
  return { id, title: `About ${id}`, updatedAt: 1_700_000_000_000 - age * 1000, messages };
}

/** `chat-0` is the newest, and the long one the oldest. Those that no measure opens are empty. */
export function seed(count) {
  const chats = Array.from({ length: count - 1 }, (_, index) =>
    chat(`chat-${index}`, index < 60 ? MESSAGES : 0, index),
  );
  return [...chats, chat(LONG_CHAT.id, LONG_CHAT.messages, count)];
}

/** The UI message stream. A prompt that starts with "long" gets many short pieces. */
export async function* reply(prompt) {
  yield { type: 'start', messageId: crypto.randomUUID() };
  yield { type: 'text-start', id: '0' };
  yield { type: 'text-delta', id: '0', delta: `Re: ${prompt.slice(0, 40)}` };
  const start = performance.now();
  for (let piece = 1; piece < (prompt.startsWith('long') ? PIECES : 10); piece++) {
    await pause(Math.max(0, start + piece * PIECE_EVERY_MS - performance.now()));
    yield { type: 'text-delta', id: '0', delta: ` w${piece}` };
  }
  yield { type: 'text-delta', id: '0', delta: ' End.' };
  yield { type: 'text-end', id: '0' };
  yield { type: 'finish' };
}
