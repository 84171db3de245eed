import { deepseek } from 'throughline/hosts/deepseek';
import { embedded } from 'throughline/hosts/embedded';
import { kandev } from 'throughline/hosts/kandev';
import { opencode } from 'throughline/hosts/opencode';
import { type startWorker, ThroughlineError } from 'throughline/worker';
import { signedInUrl } from './browser-key.ts';

// Imported statically: a SharedWorker misses the tabs that connect while its script awaits.
const adapters = { deepseek, embedded, kandev, opencode };

/** The `host` function of both workers, for the Host at `url`. */
export function hostAt(url: URL): Parameters<typeof startWorker>[0]['host'] {
  return ({ params, credentials }) => {
    const [, adapter] = Object.entries(adapters).find(([kind]) => kind === params?.kind) ?? [];
    if (!adapter) {
      const kind = JSON.stringify(params?.kind);
      throw new ThroughlineError('incompatible-host', `This app has no adapter for ${kind}.`);
    }
    let token: string | undefined;
    const at = (href: string) => ({
      href,
      adapter: adapter({ url: href, credentials: async () => token }),
    });
    let current = at(url.href);
    return {
      ...current.adapter,
      async connect(listener, signal) {
        // A tab answers only once it has followed its sign-in link, which is what makes the key.
        token = await credentials();
        const href = (await signedInUrl(url)) ?? current.href;
        if (href !== current.href) current = at(href);
        return current.adapter.connect(listener, signal);
      },
    };
  };
}
