import { transformSync } from 'esbuild';
import * as React from 'react';
import { expect, onTestFinished, test, vi } from 'vitest';
import { useChat } from '../../src/client/ai-sdk/index.ts';
import { Tabs } from '../../src/testing/memory/tabs.ts';
import { chatRoute } from '../../src/worker/hosts/chat-route/index.ts';
import { mount } from '../chat/dom.ts';
import { Route } from '../chat/sdk/route.ts';
import { evaluate, sample } from './samples.ts';

const until = (condition) => vi.waitUntil(condition, { timeout: 50_000, interval: 5 });

test("the sample's button sends a refused prompt again", async () => {
  const route = new Route();
  route.answer(new Response('Later', { status: 429 }));
  const sync = new Tabs(chatRoute(route.reading)).connect();
  onTestFinished(() => sync.close());
  const { code } = transformSync(sample('ai-sdk.md', 'session.retry('), { loader: 'jsx' });
  const useButton = evaluate(`(id) => { ${code} return button; }`, { React, useChat, sync });
  let button;
  const Component = () => (button = useButton('chat'));
  mount(() => React.createElement(Component)).render();

  await sync.create({ id: 'chat' });
  await sync.session('chat').send('Hi');
  await until(() => button);
  await button.props.onClick();
  await until(() => !button && route.chats.get('chat')?.length === 2);
  expect(route.posts).toHaveLength(2);
});
