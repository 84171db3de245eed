// Runs one behaviour on the SDK's `useChat` and on ours, each against a route of its own.
import { readFile } from 'node:fs/promises';
import * as theirs from '@ai-sdk/react';
import { DefaultChatTransport } from 'ai';
import { createElement, StrictMode } from 'react';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as ours from '../../../src/client/ai-sdk/index.ts';
import { Tabs } from '../../../src/testing/memory/tabs.ts';
import { chatRoute } from '../../../src/worker/hosts/chat-route/index.ts';
import { mount } from '../dom.ts';
import { Route } from './route.ts';

export const json = (value) => JSON.parse(JSON.stringify(value ?? null));
export const user = (id, text = id) => ({ id, role: 'user', parts: [{ type: 'text', text }] });
export const assistant = (id, ...parts) => ({ id, role: 'assistant', parts });
export const saying = (text) => ({ parts: [{ type: 'text', text }] });
const until = (check) => vi.waitFor(check, { interval: 2, timeout: 20_000 });

/** The two ways to wire a page to a route. `requests` are the options of the SDK's transport. */
const SIDES = {
  theirs(route, { transport, ...requests }) {
    const wiring = {
      transport: transport ?? new DefaultChatTransport({ ...requests, fetch: route.fetch }),
    };
    return {
      use: (options) => theirs.useChat(options.chat ? options : { ...wiring, ...options }),
      newChat: (options) => new theirs.Chat({ ...wiring, ...options }),
    };
  },
  ours(route, requests) {
    const adapter = chatRoute({ ...route.reading, ...requests });
    const sync = new Tabs(adapter).connect();
    onTestFinished(() => sync.close());
    return {
      use: ({ id, ...options }) =>
        options.chat ? ours.useChat(options) : ours.useChat(sync, id, options),
      newChat: ({ id, ...options }) => new ours.Chat(sync, id, options),
    };
  },
};

class Page {
  route = new Route();
  /** What the hook returned at the last render, and at each. */
  chat;
  renders = [];
  /** The arguments of the callbacks, by name. */
  told = { onFinish: [], onError: [], onData: [] };
  notes = [];
  #side;
  #wired;
  #root;
  #options;
  #replies = 0;
  #ids = 0;

  constructor(side) {
    this.#side = side;
  }

  wire(requests = {}) {
    return (this.#wired ??= SIDES[this.#side](this.route, requests));
  }

  /** `history` is what the route has stored, and the page was rendered with. */
  async open({ history, requests, ...options } = {}) {
    const { use } = this.wire(requests);
    if (history) this.route.chats.set('chat', history);
    const Component = ({ given }) => {
      this.renders.push((this.chat = use(given)));
      return null;
    };
    this.#root = mount((given) =>
      createElement(StrictMode, null, createElement(Component, { given })),
    );
    this.render(
      options.chat ? options : { id: 'chat', messages: history, ...this.defaults(), ...options },
    );
    await until(() => expect(this.chat.phase ?? 'live').toBe('live'));
  }

  defaults() {
    return {
      generateId: () => `id-${this.#ids++}`,
      onFinish: (outcome) => this.told.onFinish.push(json(outcome)),
      onError: ({ message }) => this.told.onError.push(message),
      onData: (part) => this.told.onData.push(json(part)),
    };
  }

  render(change) {
    this.#root.render((this.#options = { ...this.#options, ...change }));
  }

  close() {
    this.#root.unmount();
  }

  until = until;
  shows = (expected) => until(() => expect(this.chat).toMatchObject(expected));
  note = (value) => void this.notes.push(json(value));
  /** The body of the newest request. */
  get posted() {
    return this.route.posts.at(-1).body;
  }
  get parts() {
    return this.chat.messages.at(-1).parts;
  }

  /** Waits for the end of this many more replies. */
  async ends(count = 1) {
    this.#replies += count;
    await until(() => expect(this.told.onFinish).toHaveLength(this.#replies));
    const { messages } = this.told.onFinish.at(-1);
    await until(() => {
      expect(this.chat.status).toMatch(/ready|error/);
      expect(this.chat.messages.at(-1)).toMatchObject(messages.at(-1));
    });
  }

  /** Sends, and waits for the end of the reply. */
  async turn(message: object = { text: 'Hi' }, options?) {
    void this.chat.sendMessage(message, options);
    await this.ends();
  }

  /** Opens, and has one turn with this reply. */
  async replied(chunks, options?) {
    await this.open(options);
    this.route.reply(...chunks);
    await this.turn();
  }

  /** Opens, sends, and resolves the reply, which goes on, once its first chunks show. */
  async streaming(chunks, options?) {
    await this.open(options);
    const reply = this.route.live(...chunks);
    void this.chat.sendMessage({ text: 'Hi' });
    await this.shows({ status: 'streaming' });
    return reply;
  }

  get outcome() {
    const { messages, status, error } = this.chat;
    const { told, notes, route } = this;
    return json({ messages, status, error: error?.message, told, notes, posts: route.posts });
  }
}

/** Both hooks must pass `run`, and then have shown, told and posted the same. */
export function alike(name, run: (page: Page) => Promise<unknown>) {
  test(name, async () => {
    const outcomes = [];
    for (const side of ['theirs', 'ours']) {
      const page = new Page(side);
      await run(page).catch((error) => {
        throw Object.assign(error, { message: `${side}: ${error.message}` });
      });
      outcomes.push(page.outcome);
    }
    expect(outcomes[1]).toEqual(outcomes[0]);
  });
}

/** `run` resolves what a user would notice, which is `expected.theirs` or `expected.ours`. The docs must list it. */
export function differs(name, expected, run: (page: Page) => Promise<unknown>) {
  test(`differs: ${name}`, async () => {
    const noticed = { theirs: await run(new Page('theirs')), ours: await run(new Page('ours')) };
    expect(noticed).toEqual(expected);
    expect(await readFile(new URL('../../../docs/ai-sdk.md', import.meta.url), 'utf8')).toContain(
      `| ${name} `,
    );
  });
}
