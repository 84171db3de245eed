import type { Answer, PendingRequest } from '../../../shared/model.ts';
import { assert, assertEqual, assertFails } from '../assert.ts';
import { finished, open, send } from '../steps.ts';
import type { Case, Trial } from '../trial.ts';

type Kind = 'permission' | 'question' | 'tool';

function answerTo(request: PendingRequest): Answer {
  if (request.type === 'permission') {
    const option = request.options.find(({ allows }) => allows);
    assert(option, 'A permission request needs an option that allows.');
    return { type: 'permission', optionId: option.id };
  }
  if (request.type === 'tool') return { type: 'tool', result: { found: 'Grüße' } };
  assert(request.type === 'question' && request.questions.length > 0, 'Expected a question.');
  const first = request.questions.map(({ id, options }) => [id, [options[0]?.label ?? 'Yes']]);
  return { type: 'question', answers: Object.fromEntries(first) };
}

async function ask(trial: Trial, type: Kind) {
  const asker = await open(trial);
  const sent = await send(asker, trial.driver.prompts[type] ?? '');
  const request = await trial.until('a request arrives', () => [...asker.requests.values()][0]);
  assertEqual(request.type, type, 'The request is of the wrong type.');
  if ('toolId' in request && request.toolId) {
    await trial.until('a tool part has the request’s `toolId`', () => {
      const parts = asker.rows.flatMap((row) => row.parts);
      return parts.some((part) => part.type === 'tool' && part.id === request.toolId);
    });
  }
  return { asker, sent, request };
}

const answeredOnce = (type: Kind): Case => ({
  name: `a ${type} request reaches a later connection, and is answered once`,
  applies: (driver) => driver.prompts[type],
  async body(trial) {
    const { asker, sent, request } = await ask(trial, type);
    const { session } = asker;
    const other = await open(trial, session);
    await trial.until('a later follower has the request', () => other.requests.has(request.id));
    assertEqual(
      await other.client.host.requests(session),
      [request],
      '`requests` must list what waits.',
    );

    const answer = answerTo(request);
    await other.client.host.answer(session, request.id, answer);
    // A Host that is polled has nothing but its history to refuse an answer by.
    if (asker.client.adapter.pollEveryMs) {
      await trial.until('a poll shows the answer', () => asker.requests.size === 0);
    }
    await assertFails(
      asker.client.host.answer(session, request.id, answer),
      'not-pending',
      'A second answer',
    );
    await trial.until('the request closes for both followers', () => {
      return asker.requests.size + other.requests.size === 0;
    });
    await finished(asker, sent);
    await assertFails(
      other.client.host.answer(session, request.id, answer),
      'not-pending',
      'An answer after the turn',
    );
    assertEqual(await asker.client.host.requests(session), [], 'An answered request is listed.');
    await trial.until('the list no longer asks for an answer', async () => {
      return !(await asker.client.summary(session))?.needsAnswer;
    });
  },
});

export const requestCases: Case[] = [
  answeredOnce('permission'),
  answeredOnce('question'),
  answeredOnce('tool'),
  {
    name: 'stop withdraws a waiting request',
    applies: (driver) => driver.prompts.permission,
    async body(trial) {
      const { asker, request } = await ask(trial, 'permission');
      const { client, session } = asker;
      await client.host.stop(session);
      await trial.until('the request closes', () => asker.requests.size === 0);
      assertEqual(await client.host.requests(session), [], 'A withdrawn request is listed.');
      await assertFails(
        client.host.answer(session, request.id, answerTo(request)),
        'not-pending',
        'An answer to a withdrawn request',
      );
    },
  },
];
