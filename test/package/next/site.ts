// The Next.js example, installed and built once for all its tests, and a user's browser on it.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test as base, chromium, expect } from '@playwright/test';
import { build } from 'vite';
import { launchOptions } from '../../../e2e/support/chromium.js';
import manifest from '../../../package.json' with { type: 'json' };
import { freePort } from '../../support/ports.ts';
import { startProxy } from '../../support/tcp-proxy.ts';
import { run, snippets, Workspace } from '../consumer.ts';

export const NEXT = 'node node_modules/next/dist/bin/next';

/** So that one build also serves as apps with other options. */
const VARIANTS = `resume: true, ...{
  'no-resume.localhost': { resume: false },
  'saves-at-once.localhost': { savesWithinMs: 2000 },
}[location.hostname]`;

/** Added to the models: a story tells no more beats than the file `beats` says. */
const PACING = `
  import { readFileSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  for (const model of Object.values(models)) {
    const { doStream } = model;
    model.doStream = async (request) => {
      let told = 0;
      async function transform(chunk, next) {
        if (chunk.delta?.startsWith(' then')) told++;
        while (told > Number(readFileSync('beats', 'utf8'))) {
          await sleep(20, undefined, { signal: request.abortSignal });
        }
        next.enqueue(chunk);
      }
      const { stream } = await doStream(request);
      return { stream: stream.pipeThrough(new TransformStream({ transform })) };
    };
  }
`;

const README_PAGE = `
  'use client';
  import { useStatus } from 'throughline/react';
  import { Chat } from './chat.jsx';
  import { sync } from './sync.js';
  export default function Page() {
    return <><Chat id="one" /><output>{useStatus(sync).connection}</output></>;
  }`;

class Site {
  static async create(workspace) {
    const vue = `vue@${manifest.devDependencies.vue}`;
    const project = await workspace.example('next', vue);
    const site = Object.assign(new Site(), { workspace, project, port: await freePort() });
    await site.edit('lib/host.js', 'resume: true', VARIANTS);
    await site.edit('lib/models.js', 'function answer(', `${PACING}function answer(`);
    await site.finishStory();
    await site.#addOtherPages();
    await site.deploy('first');
    return site;
  }

  /** The README's first path at `/readme`, and a Vue page on its two other files at `/vue.html`. */
  async #addOtherPages() {
    const root = await this.workspace.write('next/app/readme', {
      ...(await snippets('README.md', 'chatRoute({')),
      'page.jsx': README_PAGE,
      'vue.html': '<!doctype html><main></main><script type="module" src="./vue.js"></script>',
      'vue.js': await readFile(new URL('../fixtures/vue.js', import.meta.url)),
    });
    const outDir = join(this.project, 'public');
    const rolldownOptions = { input: join(root, 'vue.html') };
    await build({ root, configFile: false, logLevel: 'error', build: { outDir, rolldownOptions } });
  }

  async edit(file, from, to) {
    const text = await readFile(join(this.project, file), 'utf8');
    expect(text).toContain(from);
    await this.workspace.write('next', { [file]: text.replace(from, to) });
  }

  /** A story then stays in mid-reply for as long as the test needs. */
  async pauseStoryAfter(beats) {
    await this.workspace.write('next', { beats: String(beats) });
  }

  finishStory() {
    return this.pauseStoryAfter(Infinity);
  }

  async deploy(id) {
    await this.server?.stop();
    const variable = `NEXT_DEPLOYMENT_ID=${id}`;
    await run(this.project, 'sh', '-c', `${variable} ${NEXT} build`);
    const start = `${variable} exec ${NEXT} start -H 127.0.0.1 -p ${this.port}`;
    this.server = await this.workspace.serveWith(this.project, this.port, start);
  }

  /** Signs in, and resolves the cookie and a way to read the server as that user. */
  async login(name) {
    const origin = `http://127.0.0.1:${this.port}`;
    const body = new URLSearchParams({ name });
    const login = await fetch(`${origin}/api/login`, { method: 'POST', body, redirect: 'manual' });
    const [cookie] = login.headers.get('set-cookie').split(';');
    const get = (path) => fetch(origin + path, { headers: { cookie } });
    const json = async (path) => (await get(path)).json();
    return { name, token: cookie.split('=')[1], get, json };
  }
}

/** A browser with a profile on disk, behind a link that can be cut. */
class Visitor {
  /** The request line of each request that has reached the server. */
  requests = [];
  errors = [];

  constructor(proxy, profile) {
    Object.assign(this, { proxy, profile, origin: proxy.url });
    proxy.tap((direction, chunk) => {
      const line = /^([A-Z]+ \S+) HTTP\/1\.1\r\n/.exec(chunk.toString('latin1', 0, 4096));
      if (direction === 'toHost' && line) this.requests.push(line[1]);
    });
  }

  posts = () => this.requests.filter((line) => line === 'POST /api/chat').length;

  async restart() {
    await this.context?.close();
    this.context = await chromium.launchPersistentContext(this.profile, launchOptions());
    this.context.on('weberror', (event) => this.errors.push(event.error().message));
    if (this.beforeEachPage) await this.context.addInitScript(this.beforeEachPage);
  }

  async become(user) {
    this.user = user;
    const expires = Date.now() / 1000 + 3600;
    const cookie = { name: 'login', value: user.token, url: this.origin, expires };
    await this.context.addCookies([cookie]);
  }

  async open(path, connection = 'online') {
    const tab = await this.context.newPage();
    await tab.goto(new URL(path, this.origin).href);
    await expect(tab.getByRole('status')).toHaveText(connection);
    return tab;
  }

  /** Cuts the link, and says so as a browser does that has lost its network. */
  async goOffline(tab) {
    this.proxy.down();
    await tab.evaluate(() => dispatchEvent(new Event('offline')));
    // Until the worker has found out, it would post a prompt into the dead link.
    await expect(tab.getByRole('status')).toHaveText('offline');
  }

  /** Reaches the same server by another name, for which the app has other options. */
  async useHost(hostname) {
    this.origin = this.origin.replace('127.0.0.1', hostname);
    await this.become(this.user);
  }

  async tabs(count, path) {
    const tabs = [];
    while (tabs.length < count) tabs.push(await this.open(path));
    return tabs;
  }
}

export const test = base.extend({
  site: [
    async ({}, use) => {
      const workspace = await Workspace.create();
      await Site.create(workspace)
        .then(use)
        .finally(() => workspace.remove());
    },
    { scope: 'worker', timeout: 600_000 },
  ],
  async visitor({ site }, use) {
    const name = `ada-${crypto.randomUUID().slice(0, 4)}`;
    const proxy = await startProxy(`http://127.0.0.1:${site.port}`);
    const visitor = new Visitor(proxy, join(site.workspace.root, name));
    await visitor.restart();
    await visitor.become(await site.login(name));
    await use(visitor);
    await visitor.context.close();
    await proxy.close();
    expect(visitor.errors).toEqual([]);
  },
});

export const messages = (tab) => tab.locator('article');
export const button = (tab, name) => tab.getByRole('button', { name, exact: true });

/** A part of the story, of at least `beats`, that does not have its end yet. */
export const midStory = (beats = 1) => new RegExp(`^Once upon a time(, and then){${beats},}[^.]*$`);
export const STORY = `Once upon a time${', and then'.repeat(80)}. The end.`;

/** The texts of a chat's messages, as the server has them. */
export async function saved(user, id) {
  const chat = await user.json(`/api/chats/${id}`);
  return chat.map(({ parts }) => parts.map(({ text }) => text).join(''));
}
