// Callbacks and page tools among several tabs, on the embedded Host and on a chat route.
import { lastAssistantMessageIsCompleteWithToolCalls as sendAutomaticallyWhen } from 'ai';
import { describe, expect, onTestFinished, test } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { Tabs } from '../../src/testing/memory/tabs.ts';
import { chatRoute } from '../../src/worker/hosts/chat-route/index.ts';
import { embedded } from '../../src/worker/hosts/embedded/index.ts';
import { eventually, serve } from '../server/function/chat.ts';
import { open, saying } from './open.ts';
import { FINISH, Route, says } from './sdk/route.ts';

/** Each gives the adapter of a Host that streams these replies, and the histories that it got. */
const HOSTS = {
  async 'the embedded Host'(replies) {
    const histories = [];
    const { url } = await serve(({ messages }) => {
      histories.push(messages);
      return ReadableStream.from(replies[histories.length - 1]);
    });
    return { adapter: embedded({ url }), histories: () => histories };
  },
  async 'a chat route'(replies) {
    const route = new Route();
    for (const chunks of replies) route.reply(...chunks);
    return {
      adapter: chatRoute(route.reading),
      histories: () => route.posts.map(({ body }) => body.messages),
    };
  },
};

const STEP = { type: 'start-step' };
const call = (toolCallId) => ({
  type: 'tool-input-available',
  toolCallId,
  toolName: 'locate',
  input: {},
});
const DONE = [STEP, ...says('Done'), FINISH];
const isDone = (chat) =>
  eventually(() =>
    expect([chat.status, chat.lastMessage.parts.at(-1).text]).toEqual(['ready', 'Done']),
  );
const outputs = (history) => history.at(-1).parts.flatMap(({ output }) => output ?? []);

describe.each(Object.keys(HOSTS))('on %s', (name) => {
  async function browser(...replies) {
    const { adapter, histories } = await HOSTS[name](replies);
    const tabs = new Tabs(adapter);
    const connect = () => {
      const sync = tabs.connect();
      onTestFinished(() => sync.close());
      return sync;
    };
    const id = await connect().create();
    /** `told` lists what its callbacks heard. */
    async function tab(options = {}) {
      const told = [];
      const sync = connect();
      const chat = await open(sync, id, {
        onData: ({ type, data }) => told.push([type, data]),
        onError: ({ message }) => told.push(['error', message]),
        onFinish: ({ message, isError }) => told.push(['finish', message.parts.length, isError]),
        sendAutomaticallyWhen,
        ...options,
      });
      return Object.assign(chat, { told, sync });
    }
    return { tab, histories };
  }

  test('each tab that shows a reply arriving is told of it, and a later one is not', async () => {
    const status = { type: 'data-status', data: 'busy', transient: true };
    const failure = { type: 'error', errorText: 'No model' };
    const { tab } = await browser(
      [status, { type: 'data-card', data: 1 }, ...says('Hi'), FINISH],
      [...says('Oh'), failure],
      DONE,
    );
    const tabs = [await tab(), await tab()];
    const hear = (...told) =>
      eventually(() => tabs.forEach((each) => expect(each.told).toEqual(told)));
    const first = [
      ['data-status', 'busy'],
      ['data-card', 1],
      ['finish', 2, false],
    ];
    await tabs[0].sendMessage({ text: 'One' });
    await hear(...first);
    await tabs[1].sendMessage({ text: 'Two' });
    await hear(...first, ['error', 'No model'], ['finish', 1, true]);

    const late = await tab();
    expect([late.status, JSON.stringify(late.session.getSnapshot()).includes('busy')]).toEqual([
      'error',
      false,
    ]);
    await late.sendMessage({ text: 'Three' });
    await eventually(() => expect(late.told).toEqual([['finish', 2, false]]));
  });

  test('each call of a page tool runs in one tab of three, and the turn goes on once', async () => {
    const { tab, histories } = await browser([STEP, call('a'), call('b'), FINISH], DONE);
    const ran = [];
    const tabs = [];
    for (const index of [0, 1, 2]) {
      const onToolCall = ({ toolCall: { toolCallId } }) => {
        ran.push(toolCallId);
        return tabs[index].addToolOutput({ tool: 'locate', toolCallId, output: toolCallId });
      };
      tabs.push(await tab({ onToolCall }));
    }
    await tabs[1].sendMessage({ text: 'Where?' });
    await Promise.all(tabs.map(isDone));
    expect([ran, histories().length, outputs(histories()[1])]).toEqual([['a', 'b'], 2, ['a', 'b']]);
  });

  test('two tabs answer a call each at once, and the turn goes on once', async () => {
    const { tab, histories } = await browser([STEP, call('a'), call('b'), FINISH], DONE);
    const tabs = { a: await tab(), b: await tab() };
    await tabs.a.sendMessage({ text: 'Where?' });
    await tabs.b.shows({ session: { requests: [{}, {}] } });
    await Promise.all(
      Object.entries(tabs).map(async ([toolCallId, chat]) =>
        chat.addToolOutput({ toolCallId, output: toolCallId }),
      ),
    );
    await isDone(tabs.a);
    expect([histories().length, outputs(histories()[1])]).toEqual([2, ['a', 'b']]);
  });

  test('a tool runs in another tab only if the first ends without an answer', async () => {
    const { tab, histories } = await browser([STEP, call('a'), FINISH], DONE);
    const began = deferred();
    const first = await tab({ onToolCall: () => began.resolve() });
    await first.sendMessage({ text: 'Where?' });
    await began.promise;
    let ended = false;
    const second = await tab({
      onToolCall: () => second.addToolOutput({ toolCallId: 'a', output: { ended } }),
    });
    first.close();
    await second.sync.refresh();
    ended = true;
    first.sync.close();
    await isDone(second);
    expect(outputs(histories()[1])).toEqual([{ ended: true }]);
  });

  test('an output, and then `sendMessage()`, go on once', async () => {
    const { tab, histories } = await browser([STEP, call('a'), FINISH], DONE, DONE);
    const chat = await tab({ sendAutomaticallyWhen: undefined });
    await chat.sendMessage({ text: 'Where?' });
    await chat.shows({ session: { requests: [{}] } });
    await Promise.all([chat.addToolOutput({ toolCallId: 'a', output: 1 }), chat.sendMessage()]);
    await isDone(chat);
    await chat.sendMessage({ text: 'Thanks' });
    await chat.shows({ status: 'ready', messages: [{}, {}, saying('Thanks'), {}] });
    expect(histories().map(({ length }) => length)).toEqual([1, 2, 3]);
  });

  test('each of two messages in a row has its `onFinish`', async () => {
    const { tab } = await browser([...says('One'), FINISH], DONE);
    const finished = [];
    const chat = await tab({ onFinish: ({ message }) => finished.push(message.parts.at(-1).text) });
    await Promise.all([chat.sendMessage({ text: 'One' }), chat.sendMessage({ text: 'Two' })]);
    await eventually(() => expect(finished).toEqual(['One', 'Done']));
  });
});
