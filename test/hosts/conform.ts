import '../support/node-globals.ts';
import { conformance } from 'throughline/testing';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { startProxy } from '../support/tcp-proxy.ts';

/**
 * Runs the conformance suite against a real Host:
 *
 *   conform(start, (url, host) => kandev({ url }), { supports: { lookup: true } });
 *
 * `url` stands for `host.url`, through a proxy that can cut connections. The options are `supports`,
 * `questions` and `subagents` (whether the Host has them), `delete(host, id)` and `createOptions(host)`.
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

    const cases = conformance({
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
        return options.createOptions?.(host);
      },
      timeoutMs: 100_000,
    });
    for (const { name, run } of cases) test(name, run, 120_000);
  });
}
