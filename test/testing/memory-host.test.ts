import { memoryHost } from 'throughline/testing';
import { expect, test, vi } from 'vitest';
import { PERMISSION } from './memory-driver.ts';

async function follow(host) {
  const [closed, events] = [vi.fn(), []];
  const { signal } = new AbortController();
  const link = await host.adapter.connect({ list() {}, closed }, signal);
  const session = { id: host.create() };
  await link.follow(session, (event) => events.push(event), signal);
  const send = (text) => link.send(session, { id: text, parts: [{ type: 'text', text }] });
  const texts = () => host.rows(session.id).map(({ parts }) => parts[0].text);
  return { link, session, id: session.id, events, closed, send, texts };
}

test('the default agent echoes', async () => {
  const { send, texts } = await follow(memoryHost());
  await send('Hello');
  await expect.poll(texts).toEqual(['Hello', 'You said: Hello']);
});

test('appends, edits and removals reach a follower', async () => {
  const host = memoryHost();
  const { id, events } = await follow(host);
  const first = host.append(id, { role: 'user', sender: { name: 'Planner' } });
  const edited = host.edit(id, first.id, 'Edited');
  host.remove(id, first.id);

  expect(edited).toMatchObject({ id: first.id, key: first.key, role: 'user' });
  expect(edited.version).toBeGreaterThan(first.version);
  expect(events).toEqual([
    { type: 'upsert', row: first },
    { type: 'upsert', row: edited },
    { type: 'remove', id: first.id },
  ]);
  expect(() => host.edit(id, first.id, 'Again')).toThrow(/no row/);
});

test('offline, it ends connections and refuses new ones, and its controls still work', async () => {
  const host = memoryHost();
  const { id, link, closed, events, texts } = await follow(host);
  host.setOnline(false);
  host.append(id, 'Unseen');

  expect(closed).toHaveBeenCalledOnce();
  await expect(link.probe()).rejects.toMatchObject({ code: 'offline' });
  await expect(follow(host)).rejects.toMatchObject({ code: 'offline' });
  expect([events, texts()]).toEqual([[], ['Unseen']]);
});

test('ask resolves the answer', async () => {
  const host = memoryHost();
  const { id, link, session } = await follow(host);
  const asking = host.ask(id, PERMISSION);
  await link.answer(session, PERMISSION.id, { type: 'permission', optionId: 'yes' });
  expect(await asking).toEqual({ type: 'permission', optionId: 'yes' });
});

test('an agent that throws leaves a notice, and the session goes on', async () => {
  const agent = ({ text }) => {
    if (text === 'Fail') throw new Error('Out of credit');
    return ['Fine'];
  };
  const { send, texts } = await follow(memoryHost({ agent }));
  await Promise.all([send('Fail'), send('Next')]);
  await expect.poll(texts).toEqual(['Fail', 'Out of credit', 'Next', 'Fine']);
});

test('stop ends a turn whose agent ignores its signal', async () => {
  async function* agent() {
    yield 'Begun';
    await new Promise(() => {});
  }
  const host = memoryHost({ agent });
  const { id, link, session, send, texts } = await follow(host);
  await send('Hang');
  await expect.poll(texts).toContain('Begun');
  await link.stop(session);
  await expect.poll(() => host.rows(id).at(-1).streaming).toBe(false);
});
