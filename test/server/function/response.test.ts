import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { eventually, startChat, startProcess } from './chat.ts';

const startAgent = () => startProcess(fileURLToPath(new URL('remote-agent.js', import.meta.url)));

/** A chat whose function only passes each turn on to another process. */
async function remoteChat({ passesSignal = true } = {}) {
  const remote = await startAgent();
  const chat = await startChat(({ messages, signal }) =>
    fetch(remote.url, {
      method: 'POST',
      body: JSON.stringify({ messages }),
      signal: passesSignal ? signal : undefined,
    }),
  );
  return { chat, remote };
}

test('a Response may have the UI message stream, or plain text', async () => {
  const { chat } = await remoteChat();
  await chat.run('Hi');
  await chat.run('Plain');
  await chat.run('Hi');
  const replies = chat.rows().filter(({ role }) => role !== 'user');
  expect(replies.map(({ parts }) => parts[0].text)).toEqual(['I have 1', '東京 👋', 'I have 5']);
  expect(chat.logged).toEqual([]);
});

test.each([true, false])(
  'a stop hangs up on the agent (given the signal: %s)',
  async (passesSignal) => {
    const { chat, remote } = await remoteChat({ passesSignal });
    const turn = chat.run('Hang');
    await eventually(() => expect(chat.parts()).toMatchObject([{ text: 'I have 1' }]));
    await chat.stop();
    await turn;
    expect(await remote.printed).toBe('Hang\n');
    expect(chat.parts()).toMatchObject([{ text: 'I have 1' }, { text: 'Stopped.' }]);
    expect(chat.logged).toEqual([]);
  },
);

test.each(['Hang', 'Hang, unframed'])(
  'when the agent crashes in mid-reply (%s), what came stays, and the next turn works',
  async (text) => {
    const { chat, remote } = await remoteChat();
    const turn = chat.run(text);
    await eventually(() => expect(chat.parts()).toMatchObject([{ text: 'I have 1' }]));
    await remote.kill();
    await turn;
    const cut = expect.stringContaining('its connection ended');
    expect(chat.parts()).toMatchObject([{ text: 'I have 1' }, { level: 'error', text: cut }]);
    expect(chat.logged).toMatchObject([{ message: cut }]);

    Object.assign(remote, await startAgent());
    await chat.run('Hi');
    expect(chat.parts().at(-1).text).toBe('I have 3');
  },
);

test.each([
  ['Fail', 'status 500: The key sk-123 has expired'],
  ['Sign in', 'is text/html'],
])('an answer that is no reply (%s) has its cause in onError alone', async (text, cause) => {
  const { chat } = await remoteChat();
  await chat.run(text);
  expect(chat.logged).toMatchObject([{ message: expect.stringContaining(cause) }]);
  expect(chat.parts()).toMatchObject([
    { level: 'error', text: expect.stringContaining('agent failed') },
  ]);
});
