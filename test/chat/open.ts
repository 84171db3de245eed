import { expect, onTestFinished } from 'vitest';
import { Chat } from '../../src/client/ai-sdk/chat.ts';
import { memoryHost } from '../../src/testing/index.ts';
import { eventually } from '../server/function/chat.ts';

export const saying = (text) => ({ parts: [{ type: 'text', text }] });

/** A chat with a subscriber, which has loaded. Without `id` it is a new session's. */
export async function open(sync, id?, options?, phase = 'live') {
  const chat = new Chat(sync, id ?? (await sync.create()), options);
  const statuses = [];
  const stop = chat.subscribe(() => {
    const { status } = chat.getSnapshot();
    if (status !== statuses.at(-1)) statuses.push(status);
  });
  onTestFinished(stop);
  const shows = (expected) => eventually(() => expect(chat.getSnapshot()).toMatchObject(expected));
  await shows({ session: { phase } });
  return Object.assign(chat, { statuses, shows, close: stop });
}

export function inMemory(options?) {
  const host = memoryHost(options);
  const sync = host.connect();
  onTestFinished(() => sync.close());
  return { host, sync };
}
