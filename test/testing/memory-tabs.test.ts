import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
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

test('a process ends by itself once its tabs are closed', async () => {
  const entry = new URL('../../src/testing/index.ts', import.meta.url).href;
  const script = `
    const sync = (await import(${JSON.stringify(entry)})).memoryHost().connect();
    console.log(await sync.session(await sync.create()).send('Hello'));
    sync.close();`;
  const args = ['--import', 'tsx', '--input-type=module', '--eval', script];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 50_000 });
  expect(stdout).toContain('saved: true');
});
