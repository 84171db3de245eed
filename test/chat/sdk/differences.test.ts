// Where the two hooks part. The docs give the reason for each.
import { DefaultChatTransport } from 'ai';
import { expect } from 'vitest';
import { z } from 'zod';
import { FINISH, says } from './route.ts';
import { assistant, differs, saying, user } from './sides.ts';

const HISTORY = [user('q1'), assistant('a1', { type: 'text', text: 'One' })];
const REFUSED = { theirs: 'done', ours: 'unsupported' };
const CALL = { type: 'tool-input-available', toolCallId: 'c', toolName: 'weather', input: {} };

async function outcomeOf(act) {
  try {
    await act();
    return 'done';
  } catch (error) {
    return error.code;
  }
}

differs('`transport` is an option of the hook', REFUSED, (page) =>
  outcomeOf(() => page.wire().newChat({ id: 'chat', transport: new DefaultChatTransport() })),
);

differs('a request has `headers` of its own', REFUSED, async (page) => {
  await page.open();
  return outcomeOf(() => page.chat.sendMessage({ text: 'Hi' }, { headers: { 'x-a': 'b' } }));
});

differs(
  'the page writes any history',
  { theirs: ['done', 'done', 'done'], ours: ['unsupported', 'unsupported', 'unsupported'] },
  async (page) => {
    await page.open({ history: HISTORY });
    const { setMessages, sendMessage } = page.chat;
    return [
      await outcomeOf(() => setMessages(HISTORY.toReversed())),
      await outcomeOf(() => setMessages([HISTORY[0], assistant('a1')])),
      await outcomeOf(() => sendMessage({ role: 'system', ...saying('Be brief') })),
    ];
  },
);

differs('`messages` that the server lacks are posted', { theirs: 2, ours: 1 }, async (page) => {
  await page.open({ messages: [assistant('welcome', { type: 'text', text: 'Welcome' })] });
  await page.turn();
  return page.posted.messages.length;
});

differs(
  '`sendMessage` resolves at the end of the reply',
  { theirs: false, ours: true },
  async (page) => {
    await page.open();
    page.route.live(...says('Hello'));
    let resolved = false;
    void page.chat.sendMessage({ text: 'Hi' }).then(() => (resolved = true));
    await page.shows({ status: 'streaming' });
    return resolved;
  },
);

differs('unmounting stops the reply', { theirs: true, ours: false }, async (page) => {
  const reply = await page.streaming(says('Hello'));
  page.close();
  await reply.end(FINISH);
  return reply.aborted;
});

differs(
  '`onToolCall` gets every call, as it streams',
  { theirs: [2, 2], ours: [0, 1] },
  async (page) => {
    const result = { type: 'tool-output-available', toolCallId: 'c', output: 1 };
    const chunks = [CALL, result, { ...CALL, toolCallId: 'page' }, ...says('Hello')];
    const reply = await page.streaming(chunks, { onToolCall: page.note });
    await page.until(() => expect(page.parts).toHaveLength(3));
    const whileStreaming = page.notes.length;
    await reply.end(FINISH);
    await page.until(() => expect(page.notes.at(-1).toolCall.toolCallId).toBe('page'));
    return [whileStreaming, page.notes.length];
  },
);

differs(
  'a call in an earlier message is answered',
  { theirs: 'done', ours: 'not-pending' },
  async (page) => {
    const call = { type: 'tool-weather', toolCallId: 'c', state: 'input-available', input: {} };
    await page.open({ history: [user('q0'), assistant('a0', call), ...HISTORY] });
    return outcomeOf(() =>
      page.chat.addToolOutput({ tool: 'weather', toolCallId: 'c', output: 1 }),
    );
  },
);

differs(
  'an error, or a part that fails its schema, ends the reply',
  { theirs: [0, 0], ours: [2, 1] },
  async (page) => {
    await page.open({ dataPartSchemas: { count: z.number() } });
    const counts = [];
    for (const fault of [
      { type: 'data-count', data: 'one' },
      { type: 'error', errorText: 'No' },
    ]) {
      page.route.reply(fault, ...says('Hello'), FINISH);
      await page.turn();
      await page.shows({ status: 'error' });
      counts.push(page.parts.length);
    }
    expect([page.told.onData, page.told.onError.length]).toEqual([[], 2]);
    return counts;
  },
);

differs(
  'a message after a refused one goes in one request with it',
  { theirs: [1, 2], ours: [1, 1, 3] },
  async (page) => {
    page.route.answer(new Response('Later', { status: 429 }));
    await page.open();
    await page.turn();
    await page.chat.sendMessage({ text: 'Hello?' });
    await page.until(() => expect(page.posted.messages.at(-1)).toMatchObject(saying('Hello?')));
    return page.route.posts.map(({ body }) => body.messages.length);
  },
);

differs('the queue can be put in another order', REFUSED, async (page) => {
  await page.streaming(says('Hello'), {
    experimental_queue: true,
  });
  for (const id of ['first', 'second']) await page.chat.sendMessage(user(id));
  await page.shows({ experimental_queuedMessages: [{}, {}] });
  return outcomeOf(() => page.chat.experimental_sendQueuedMessageNow('second'));
});

differs('a stop or an error pauses the queue', { theirs: 1, ours: 2 }, async (page) => {
  await page.streaming(says('Hello'), { experimental_queue: true });
  await page.chat.sendMessage(user('queued'));
  await page.chat.stop();
  await page.until(() => expect(page.chat.status).toBe('ready'));
  return page.route.posts.length;
});
