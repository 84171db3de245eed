import { expect, test } from 'vitest';
import { eventually, never, startChat, streamOf } from './chat.ts';

const attach = (chat, name, bytes = 1) => chat.upload(new File([new Uint8Array(bytes)], name));
const promptsIn = ({ messages }) =>
  messages
    .filter(({ role }) => role === 'user')
    .map(({ parts }) => parts.map((part) => part.filename ?? part.text));

const REFUSALS = {
  throws: () => {
    throw new Error('Unsupported file');
  },
  'streams an error': () => streamOf({ type: 'error', errorText: 'Unsupported file' }),
};

/** A chat whose model refuses any history that has a CSV file. */
async function pickyChat(refuse) {
  const given = [];
  const chat = await startChat((context) => {
    given.push(context);
    if (context.text === 'Wait') return never;
    return promptsIn(context).flat().includes('a.csv') ? refuse() : 'Fine';
  });
  const notices = () => chat.parts().filter(({ level }) => level === 'warning');
  return { chat, given, notices };
}

test.each(Object.keys(REFUSALS))(
  'when the function %s at a file, later turns go without it, and the transcript says so',
  async (how) => {
    const { chat, given, notices } = await pickyChat(REFUSALS[how]);
    await chat.run([await attach(chat, 'good.png')]);
    await chat.run([await attach(chat, 'a.csv')]);
    await chat.run('Hello');
    expect(chat.parts().at(-1)).toEqual({ type: 'text', text: 'Fine' });
    expect(promptsIn(given[2])).toEqual([
      ['good.png'],
      ['[The file "a.csv" is left out, because a turn that had it failed.]'],
      ['Hello'],
    ]);
    expect(given[2].leftOut).toEqual({ messages: false, files: ['a.csv'] });
    expect(notices()).toMatchObject([{ text: expect.stringContaining('the file "a.csv".') }]);
  },
);

test('a file whose own turn was stopped is left out after the first turn that fails', async () => {
  const { chat, given, notices } = await pickyChat(REFUSALS.throws);
  const turn = chat.run([await attach(chat, 'a.csv'), { type: 'text', text: 'Wait' }]);
  await eventually(() => expect(given).toHaveLength(1));
  await chat.stop();
  await turn;
  expect(notices()).toEqual([]);
  await chat.run('Hello');
  await chat.run('Again');
  expect(notices()).toHaveLength(1);
  expect(chat.parts().at(-1)).toEqual({ type: 'text', text: 'Fine' });
});

test('a long chat gives the newest turns, and the function is told that there are more', async () => {
  let given;
  const limits = { historyBytes: 100_000 };
  const chat = await startChat((context) => ((given = context), 'Seen'), { limits });
  for (const letter of 'abc') await chat.run(letter.repeat(30_000));
  expect([promptsIn(given).length, given.leftOut.messages]).toEqual([3, false]);
  await chat.run('d'.repeat(30_000));
  expect(promptsIn(given).map(([text]) => text[0])).toEqual(['b', 'c', 'd']);
  expect(given.leftOut).toEqual({ messages: true, files: [] });
});

test("the newest prompt's files all come, and earlier ones while there is room", async () => {
  let given;
  const limits = { historyFileBytes: 100_000 };
  const chat = await startChat((context) => ((given = context), 'Seen'), { limits });
  for (const name of 'abc') await chat.run([await attach(chat, name, 40_000)]);
  expect(promptsIn(given)).toEqual([
    ['[The file "a" is too far back to be included.]'],
    ['b'],
    ['c'],
  ]);
  expect(given.leftOut).toEqual({ messages: false, files: ['a'] });
});

test('a file that two prompts have counts once', async () => {
  let given;
  const chat = await startChat((context) => ((given = context), 'Seen'));
  const file = await attach(chat, 'a');
  await chat.run([file]);
  await chat.run([file]);
  expect(promptsIn(given)).toEqual([['a'], ['a']]);
});
