import { expect, onTestFinished, vi } from 'vitest';
import { Reply } from '../../../src/worker/hosts/chat-route/reply.ts';
import { alike } from './sides.ts';

alike('a burst of parts is drawn in a few goes, and `onData` hears of each', async (page) => {
  const drawn = vi.spyOn(Reply.prototype, 'message', 'get');
  onTestFinished(() => drawn.mockRestore());
  const chunks = Array.from({ length: 600 }, (_, at) => ({ type: 'data-step', data: at }));
  await page.replied([{ type: 'start', messageId: 'reply' }, ...chunks, { type: 'finish' }]);
  expect(page.told.onData).toEqual(chunks);
  expect(drawn.mock.calls.length).toBeLessThan(300);
});
