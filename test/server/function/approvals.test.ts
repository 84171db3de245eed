import { test } from 'vitest';
import { serve } from '../library.ts';
import { expectCode, until } from '../support.ts';

async function* agent({ text, messages }) {
  if (text !== 'ask' || messages.at(-1).role !== 'user') return yield 'Done.';
  yield { type: 'tool-input-available', toolCallId: 'call', toolName: 'pay', input: {} };
  yield { type: 'tool-approval-request', toolCallId: 'call', approvalId: 'approval' };
}

test('a reason that is no text is refused, as it would spoil the history', async () => {
  const { connection, open } = await (await serve(undefined, { agent })).as();
  const session = await open();
  await session.send('ask');
  const { request } = await until(() => session.events.find(({ type }) => type === 'request'));
  const answer = { type: 'permission', optionId: 'deny', reason: { code: 7 } };
  await expectCode(connection.answer(session, request.id, answer), 'invalid');
});
