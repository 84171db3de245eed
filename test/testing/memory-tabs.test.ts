import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { queryObjects } from 'node:v8';
import { memoryHost } from 'throughline/testing';
import { expect, onTestFinished, test, vi } from 'vitest';

function open(host, id) {
  const sync = host.connect();
  onTestFinished(() => sync.close());
  const session = sync.session(id);
  session.subscribe(() => {});
  const texts = () => session.getSnapshot().rows.map(({ parts }) => parts[0].text);
  return { sync, session, texts };
}

const eventually = (read) => expect.poll(read, { timeout: 20_000 });

test('tabs share one connection, and one goes on when another closes', async () => {
  const host = memoryHost();
  const connect = vi.spyOn(host.adapter, 'connect');
  const id = host.create();
  const [first, second] = [open(host, id), open(host, id)];
  await first.session.send('Hello');
  first.sync.close();

  await eventually(second.texts).toEqual(['Hello', 'You said: Hello']);
  expect(connect).toHaveBeenCalledOnce();
});

test('the outbox outlives the last tab', async () => {
  const host = memoryHost();
  const id = host.create();
  host.setOnline(false);
  const before = open(host, id);
  await before.session.send('Kept');
  before.sync.close();

  host.setOnline(true);
  await eventually(open(host, id).texts).toEqual(['Kept', 'You said: Kept']);
});

function runInNode(body) {
  const entry = new URL('../../src/testing/index.ts', import.meta.url).href;
  const script = `const host = (await import(${JSON.stringify(entry)})).memoryHost(); ${body}`;
  const args = ['--import', 'tsx', '--input-type=module', '--eval', script];
  return promisify(execFile)(process.execPath, args, { timeout: 50_000 });
}

test('a process with many sessions open gets no warning, and ends once its tabs close', async () => {
  const { stdout, stderr } = await runInNode(`
    const sync = host.connect();
    for (let count = 0; count < 12; count++) {
      const session = sync.session(await sync.create());
      session.subscribe(() => {});
      console.log(await session.send('Hello'));
    }
    sync.close();`);
  expect(stdout).toContain('saved: true');
  expect(stderr).not.toContain('MaxListeners');
});

test('tabs that close without unsubscribing leave nothing behind, there or in a worker that lives on', async () => {
  const host = memoryHost();
  const id = host.create();
  open(host, id);
  const controllers = () => queryObjects(AbortController, { format: 'count' });
  const before = controllers();
  for (let count = 0; count < 60; count++) {
    const sync = host.connect();
    const session = sync.session(id);
    session.subscribe(() => {});
    await session.send('Hello');
    sync.close();
  }
  await expect.poll(() => controllers() - before, { timeout: 20_000 }).toBeLessThan(60);
});
