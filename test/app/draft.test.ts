import { expect, test } from 'vitest';
import { Draft } from '../../app/session/draft.ts';

function setup({ canSave = true } = {}) {
  const sends = [];
  const disk = { text: '' };
  const draft = new Draft({
    text: '',
    save: (text) => canSave && Boolean(Object.assign(disk, { text })),
    send: (text) => new Promise((resolve, reject) => sends.push({ text, resolve, reject })),
  });
  function enter(text) {
    draft.edit(text);
    return draft.submit();
  }
  return { draft, sends, disk, enter, state: draft.state.getSnapshot };
}

test('the text stays, also on disk, until the send resolves', async () => {
  const { sends, disk, enter, state } = setup();
  const done = enter('one');
  expect([state().text, disk.text]).toEqual(['one', 'one']);
  sends[0].resolve();
  await done;
  expect([state().text, disk.text]).toEqual(['', '']);
});

test.each([
  ['after', 'one and more', ' and more'],
  ['over', 'two', 'two'],
])('what is typed %s a prompt in flight is kept', async (_, typed, kept) => {
  const { draft, sends, enter, state } = setup();
  const done = enter('one');
  await draft.submit();
  draft.edit(typed);
  sends[0].resolve();
  await done;
  expect(sends).toHaveLength(1);
  expect(state().text).toBe(kept);
});

test('a second prompt entered meanwhile follows the first', async () => {
  const { sends, enter, state } = setup();
  const done = enter('one');
  await enter('onetwo');
  sends[0].resolve();
  await expect.poll(() => sends.map(({ text }) => text)).toEqual(['one', 'two']);
  sends[1].resolve();
  await done;
  expect(state().text).toBe('');
});

test('a refusal brings back every prompt that was typed over', async () => {
  const { draft, sends, enter, state } = setup();
  const done = enter('one');
  await enter('two');
  draft.edit('three');
  sends[0].reject(new Error('The outbox is full.'));
  await done;
  expect(sends).toHaveLength(1);
  expect(state()).toEqual({ text: 'one\ntwo\nthree', problem: 'Not sent. The outbox is full.' });
});

test('blank text is not sent, and a draft that cannot be stored says so', async () => {
  const { sends, enter, state } = setup({ canSave: false });
  await enter(' \n');
  expect(sends).toEqual([]);
  expect(state().problem).toMatch(/not saved/);
});
