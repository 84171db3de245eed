import '../support/node-globals.ts';
import { conformance } from 'throughline/testing';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { Trial } from '../../src/testing/conformance/trial.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { catchingUpChangesNothing, listTellsOfTurns } from './catch-up.ts';
import { startCommandProxy } from './proxied.ts';
import { countRoundTrips } from './round-trips.ts';

/**
 * Runs the conformance suite against a real Host:
 *
 *   conform(start, (url, host) => kandev({ url }), { supports: { lookup: true } });
 *
 * `url` stands for `host.url`, through a proxy that can cut connections. The options are `supports`,
 * `questions` and `subagents` (whether the Host has them), `delete(host, id)` and `createOptions(host)`.
 * A Host that the command proxies also gives its `kind`, and `agents(host)`: how many it has started.
 */
export function conform(start, adapter, options = {}) {
  describe('conformance', () => {
    let host, proxy;
    beforeAll(async () => {
      host = await start();
      proxy = await startProxy(host.proxied ?? host.url);
    });
    afterAll(async () => {
      await proxy?.close();
      await host?.stop();
    });

    const driver = {
      adapter: () => adapter(host.url.replace(new URL(host.url).origin, proxy.url), host),
      seed: (id, count) => host.seed(id, count),
      prompts: {
        stream: '/stream 30 50',
        endless: '/stream 2000 100',
        permission: '/permission',
        question: options.questions ? '/question' : undefined,
        subagent: options.subagents ? '/subagent' : undefined,
      },
      supports: options.supports,
      delete: options.delete && ((id) => options.delete(host, id)),
      disconnect: () => proxy.cut(),
      async restart() {
        await host.kill();
        proxy.cut();
        await host.restart();
      },
      get createOptions() {
        return host && options.createOptions?.(host);
      },
      timeoutMs: 100_000,
    };
    for (const { name, run } of conformance(driver)) test(name, run, 120_000);

    const { kind, agents } = options;
    if (!kind) return;

    test('the list tells of a turn and a request, the same in events as after a reconnect', () =>
      new Trial(driver).run(listTellsOfTurns));

    test('catching up starts no agent, and changes neither the rows nor the list', () =>
      new Trial(driver).run((trial) => catchingUpChangesNothing(trial, () => agents(host))));

    test('connecting, opening and sending take no more round trips than they need', () =>
      new Trial(driver).run((trial) => countRoundTrips(trial, kind)));

    // The command's upstream stays the same, so only what the Host reveals can tell the two apart.
    let front, address;
    const swapping = {
      ...driver,
      adapter: () => adapter(front.url, host),
      async swap() {
        const other = await start();
        address.serve(other.url);
        return () => other.stop();
      },
    };
    const swapCase = conformance(swapping).find(({ name }) => name.startsWith('another Host'));
    test(swapCase.name, async () => {
      address = await startCommandProxy(kind, host.url);
      front = await startCommandProxy(kind, address.url);
      await swapCase.run().finally(() => [front, address].forEach((each) => each.close()));
    });
  });
}
