// What a reply costs the page, and how the hook renders on a server.
import { createElement } from 'react';
import { flushSync } from 'react-dom';
import { hydrateRoot } from 'react-dom/client';
import { renderToString } from 'react-dom/server';
import { expect, onTestFinished, test } from 'vitest';
import { Chat, useChat } from '../../src/client/ai-sdk/index.ts';
import { eventually } from '../server/function/chat.ts';
import { opened } from '../support/browser.ts';
import { row } from '../support/puppet-host.ts';
import { newElement } from './dom.ts';
import { inMemory, open, saying } from './open.ts';

/** A chat whose last row streams, with all its rows in the window. */
async function streaming(count) {
  const rows = Array.from({ length: count }, (_, index) =>
    row(index + 1, { role: index % 2 ? 'agent' : 'user' }),
  );
  const { browser, host, tab } = await opened((puppet) => puppet.store(rows));
  const chat = new Chat(tab, 's');
  let renders = 0;
  onTestFinished(chat.subscribe(() => renders++));
  await browser.outcome(chat.loadOlder({ until: () => false, maxPages: 100 }), 1000);
  host.update('s', { running: true });
  await browser.wait(100);
  expect([chat.status, chat.messages.length]).toEqual(['streaming', count]);
  let text = '';
  async function piece(afterMs) {
    host.upsert(row(count, { text: (text += 'a') }));
    await browser.wait(afterMs);
  }
  return { chat, piece, renders: () => renders };
}

test('a piece reads no more of a long window than of a short one', async () => {
  const { chat, piece } = await streaming(600);
  const before = chat.getSnapshot();
  const read = new Set();
  for (const [index, item] of [
    ...before.session.rows.slice(1, -2),
    ...before.messages.slice(1, -2),
  ].entries()) {
    for (const [key, value] of Object.entries(item)) {
      Object.defineProperty(item, key, { get: () => (read.add(index), value) });
    }
  }
  for (let count = 0; count < 5; count++) await piece(100);
  expect(read.size).toBe(0);
  const { messages } = chat.getSnapshot();
  expect(messages.at(-1)).toMatchObject(saying('aaaaa'));
  expect(messages.slice(0, -1).every((message, index) => message === before.messages[index])).toBe(
    true,
  );
});

test('pieces show once a frame at most, and the last one does show', async () => {
  const { chat, piece, renders } = await streaming(2);
  const before = renders();
  for (let count = 0; count < 170; count++) await piece(1);
  await piece(100);
  expect(renders() - before).toBeLessThanOrEqual(12);
  expect(renders() - before).toBeGreaterThan(5);
  expect(chat.getSnapshot().messages[1].parts[0].text).toHaveLength(171);
});

test('a piece that comes a frame after the last shows without waiting', async () => {
  const { chat, piece } = await streaming(2);
  for (let count = 1; count <= 20; count++) {
    await piece(16);
    expect(chat.getSnapshot().messages[1].parts[0].text).toHaveLength(count);
  }
});

test('`messages` render on a server, hydrate though the session is open, and give way to the store', async () => {
  const { host, sync } = inMemory();
  const id = host.create();
  const messages = [{ id: 'a', role: 'user', ...saying('Rendered') }];
  const Page = () =>
    useChat(sync, id, { messages })
      .messages.map(({ parts }) => parts[0].text)
      .join();
  const element = newElement();
  element.innerHTML = renderToString(createElement(Page));
  expect(element.textContent).toBe('Rendered');

  host.append(id, { role: 'user', ...saying('Stored') });
  await open(sync, id);
  const mismatches = [];
  const options = { onRecoverableError: (error) => mismatches.push(error) };
  const root = flushSync(() => hydrateRoot(element, createElement(Page), options));
  onTestFinished(() => root.unmount());
  await eventually(() => expect(element.textContent).toBe('Stored'));
  expect(mismatches).toEqual([]);
});

test('an option beside a shared `chat` is refused by name', () => {
  const chat = new Chat(inMemory().sync, 'shared');
  const Page = (options) => useChat({ chat, ...options }).id;
  expect(renderToString(createElement(Page, { resume: true }))).toBe('shared');
  expect(() => renderToString(createElement(Page, { throttle: 50 }))).toThrow('`throttle`');
});
