import { expect, onTestFinished, test, vi } from 'vitest';
import { memoryHost } from '../../src/testing/index.ts';
import { Hub } from '../../src/worker/tabs/hub.ts';
import { collectGarbage } from '../support/garbage.ts';

test('a worker that lives on does not keep the ports of tabs that have left', async () => {
  const ports = [];
  const serve = Reflect.get(Hub.prototype, 'serve');
  // A spy would keep its arguments.
  Hub.prototype.serve = function (port) {
    ports.push(new WeakRef(port));
    serve.call(this, port);
  };
  onTestFinished(() => void (Hub.prototype.serve = serve));
  const host = memoryHost();
  const [staying, ...leaving] = Array.from({ length: 6 }, () => host.connect());
  onTestFinished(() => staying.close());
  for (const sync of leaving) {
    await sync.inspect();
    sync.close();
  }

  await vi.waitUntil(async () => (await staying.inspect()).tabs.length === 1, 10_000);
  const kept = async () => {
    await collectGarbage();
    return ports.filter((port) => port.deref()).length;
  };
  await expect.poll(kept, { timeout: 10_000 }).toBe(1);
  expect((await staying.inspect()).tabs).toHaveLength(1);
});
