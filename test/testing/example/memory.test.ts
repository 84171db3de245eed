import { memoryHost } from 'throughline/testing';
import { expect, onTestFinished, test } from 'vitest';

test('a prompt typed offline is answered once the Host is back', async () => {
  const host = memoryHost();
  const sync = host.connect();
  onTestFinished(() => sync.close());
  const session = sync.session(host.create());
  session.subscribe(() => {});

  host.setOnline(false);
  await session.send('Hello');
  await expect.poll(() => session.getSnapshot().pending).toMatchObject([{ state: 'waiting' }]);

  host.setOnline(true);
  const reply = () => session.getSnapshot().rows[1]?.parts;
  await expect.poll(reply).toEqual([{ type: 'text', text: 'You said: Hello' }]);
});
