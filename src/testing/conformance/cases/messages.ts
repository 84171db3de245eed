// What a chat that is made of the AI SDK's UI messages needs of a Host.

import { canonical } from '../../../shared/canonical.ts';
import type { Prompt } from '../../../shared/model.ts';
import { toPrompt, toUIMessages } from '../../../shared/ui-messages/index.ts';
import { assert } from '../assert.ts';
import { finished, open, rowsOf, sendPrompt, turn } from '../steps.ts';
import type { Case } from '../trial.ts';

const MESSAGE = {
  id: 'its own id',
  role: 'user',
  metadata: { zone: 'Zürich', at: 1 },
  parts: [
    { type: 'data-note', data: { b: 1, a: [null] } },
    { type: 'text', text: 'With a note', providerMetadata: { mock: { cache: true } } },
  ],
};

export const messageCases: Case[] = [
  {
    name: 'a UI message comes back exactly as it was sent, on a later connection',
    applies: (driver) => driver.supports?.messages,
    async body(trial) {
      const first = await open(trial);
      assert(first.client.host.takesMessages, 'The adapter must say that it `takesMessages`.');
      const sent = await sendPrompt(first, { id: MESSAGE.id, ...toPrompt(MESSAGE) } as Prompt);
      await finished(first, sent);
      const later = await open(trial, first.session);
      const [got, wanted] = [toUIMessages(rowsOf(later.rows, sent)), [MESSAGE]].map((messages) =>
        JSON.stringify(messages),
      );
      assert(got === wanted, `The message has changed.\n  expected: ${wanted}\n  received: ${got}`);
    },
  },
  {
    name: 'a transient value reaches the follower, and no row or later follower',
    applies: (driver) => driver.prompts.transient,
    async body(trial) {
      const text = trial.driver.prompts.transient ?? '';
      const follower = await open(trial);
      await turn(follower, text);
      await trial.until('the transient value is told', () => {
        return canonical(follower.transients).includes(text);
      });
      const later = await open(trial, follower.session);
      const kept = [later.transients, later.rows.filter(({ role }) => role !== 'user')];
      assert(!canonical(kept).includes(text), 'A transient value was stored.');
    },
  },
];
