import { expose, wrap } from 'comlink';
import { expect, onTestFinished, test } from 'vitest';
import { Registry } from '../../src/client/link/registry.ts';
import { sharedDialer } from '../../src/client/link/shared-dialer.ts';
import { collectGarbage } from '../support/garbage.ts';

test('a garbage collection just after dialing leaves the port open', async () => {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  const start = ({ name }) => {
    expose({ identify: () => ({ name, build: 'a' }), ping: () => 'pong' }, port2);
    return { port: port1, addEventListener() {} };
  };
  const registry = new Registry('account', () => ({ getItem: () => null, setItem() {} }));
  const port = await sharedDialer(start, registry).dial({ signal: new AbortController().signal });

  await collectGarbage();
  let answer;
  void wrap(port)
    .ping()
    .then((pong) => (answer = pong));
  await expect.poll(() => answer, { timeout: 5000 }).toBe('pong');
});
