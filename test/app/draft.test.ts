import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ComposerDraft } from '../../app/composer/draft.ts';
import { hasArrived, toSending } from '../../app/composer/sending.ts';
import { Shelf } from '../../app/composer/shelf.ts';

/** Web Storage, whose own keys are its items. */
const storage = () =>
  Object.create({
    getItem(key) {
      return this[key] ?? null;
    },
    setItem(key, value) {
      this[key] = value;
    },
    removeItem(key) {
      delete this[key];
    },
  });

beforeEach(() => vi.stubGlobal('localStorage', storage()));
afterEach(() => {
  vi.unstubAllGlobals();
  vi.useRealTimers();
});

/** A page on one session. Each member first makes this tab's `sessionStorage` the global one. */
function page({ tab = storage(), arrived = false } = {}) {
  const sends = [];
  const draft = new ComposerDraft(new Shelf('session'), {
    describe: (content) => toSending(content, { rows: [], pending: [] }),
    send: (content) =>
      new Promise((resolve, reject) => sends.push({ ...content, resolve, reject })),
    confirm: async () => arrived,
  });
  const here = () => (vi.stubGlobal('sessionStorage', tab), draft);
  here().open();
  const self = {
    sends,
    state: draft.state.getSnapshot,
    text: () => self.state().text,
    type: (text) => here().edit(text),
    attach: (...ids) => here().setFiles(ids.map((id) => ({ id }))),
    hear: () => here().reread(),
    enter(text = self.text()) {
      if (text !== self.text()) self.type(text);
      return here().submit();
    },
    async send(text?) {
      const done = self.enter(text);
      sends.at(-1).resolve();
      await done;
    },
    reload: (options?) => page({ tab, ...options }),
    duplicate: () => page({ tab: Object.assign(storage(), tab) }),
  };
  return self;
}

test('the text stays, also on disk, until the send resolves', async () => {
  const a = page();
  const done = a.enter('one');
  expect(a.text()).toBe('one');
  expect(JSON.stringify(localStorage)).toContain('one');
  a.sends[0].resolve();
  await done;
  expect(a.text()).toBe('');
  expect(Object.keys(localStorage)).toEqual([]);
});

test.each([
  ['after', 'one and more', ' and more'],
  ['over', 'two', 'two'],
])('what is typed %s a prompt in flight is kept', async (_, typed, kept) => {
  const a = page();
  const done = a.enter('one');
  await a.enter();
  a.type(typed);
  a.sends[0].resolve();
  await done;
  expect(a.sends).toHaveLength(1);
  expect([a.text(), a.reload().text()]).toEqual([kept, kept]);
});

test('a second prompt entered meanwhile follows the first', async () => {
  const a = page();
  const done = a.enter('one');
  await a.enter('onetwo');
  a.sends[0].resolve();
  await expect.poll(() => a.sends.map(({ text }) => text)).toEqual(['one', 'two']);
  a.sends[1].resolve();
  await done;
  expect(a.text()).toBe('');
});

test('a refusal brings back every prompt that was typed over', async () => {
  const a = page();
  const done = a.enter('one');
  await a.enter('two');
  a.type('three');
  a.sends[0].reject(new Error('The outbox is full.'));
  await done;
  expect(a.sends).toHaveLength(1);
  expect(a.state()).toMatchObject({
    text: 'one\ntwo\nthree',
    problem: 'Not sent. The outbox is full.',
  });
});

test('blank text is not sent, and a draft that cannot be stored says so and stays', async () => {
  vi.stubGlobal('localStorage', undefined);
  const a = page();
  await a.enter(' \n');
  a.hear();
  expect(a.sends).toEqual([]);
  expect(a.state()).toMatchObject({ text: ' \n', problem: expect.stringMatching(/not saved/) });
});

test.each(['open', 'asleep', 'duplicated'])(
  'a tab that is %s keeps its draft while another sends something else',
  async (kind) => {
    const a = page();
    a.type('mine');
    const b = kind === 'duplicated' ? a.duplicate() : page();
    expect(b.text()).toBe('mine');
    await b.send('other');
    if (kind !== 'asleep') a.hear();
    expect([a.text(), a.reload().text(), page().text()]).toEqual(['mine', 'mine', 'mine']);
  },
);

test.each(['mine', 'mine, and more'])(
  'a draft that is sent as "%s" goes everywhere',
  async (text) => {
    const a = page();
    a.type('mine');
    const [b, c] = [page(), page()];
    b.type(text);
    a.hear();
    await b.send();
    a.hear();
    c.hear();
    expect([a.text(), c.text(), a.reload().text(), page().text()]).toEqual(['', '', '', '']);
  },
);

test('a closed tab’s draft can be rewritten or cleared for good', async () => {
  vi.useFakeTimers();
  page().type('helo');
  await page().send('hello');
  expect(page().text()).toBe('');
  page().type('never mind');
  page().type('');
  expect(page().text()).toBe('');

  vi.advanceTimersByTime(8 * 24 * 60 * 60 * 1000);
  page();
  expect(Object.keys(localStorage)).toEqual([]);
});

test('the drafts of two closed tabs both come back, the newer first', async () => {
  vi.useFakeTimers();
  const [a, b] = [page(), page()];
  a.type('older');
  vi.advanceTimersByTime(1);
  b.type('newer');
  const c = page();
  expect(c.text()).toBe('newer');
  await c.send();
  expect(page().text()).toBe('older');
});

test.each([
  [true, { text: ' and more', problem: undefined }],
  [false, { text: 'one and more', problem: expect.stringContaining('page closed') }],
])('after a reload in mid-send, arrived: %s, nothing is sent again', async (arrived, state) => {
  const a = page();
  void a.enter('one');
  a.type('one and more');
  const reloaded = a.reload({ arrived });
  await expect.poll(reloaded.state).toEqual({ ...state, files: [] });
  expect(reloaded.sends).toEqual([]);
  expect(reloaded.reload().text()).toBe(state.text);
});

test('the same words sent earlier do not pass for a prompt that was in flight', () => {
  const parts = [{ type: 'text', text: 'yes' }];
  const row = (key, promptId) => ({ key, promptId, role: 'user', parts });
  const sending = toSending(
    { text: 'yes', files: [] },
    { rows: [row('1', 'a')], pending: [{ id: 'b', parts }] },
  );
  const rows = [row('1', 'a'), row('2', 'b')];
  expect(hasArrived(sending, { rows, pending: [] })).toBe(false);
  expect(hasArrived(sending, { rows, pending: [{ id: 'c', parts }] })).toBe(true);
  expect(hasArrived(sending, { rows: [...rows, row('3', 'c')], pending: [] })).toBe(true);
});

test('files stay in a draft until they are sent, with or without text', async () => {
  const [a, b] = [page(), page()];
  a.attach('picture');
  b.attach('another');
  const reloaded = a.reload();
  const done = reloaded.enter();
  reloaded.attach('picture', 'later');
  reloaded.sends[0].resolve();
  await done;
  b.hear();
  expect(reloaded.sends).toMatchObject([{ text: '', files: [{ id: 'picture' }] }]);
  expect(reloaded.reload().state().files).toEqual([{ id: 'later' }]);
  expect(b.state().files).toEqual([{ id: 'another' }]);
});
