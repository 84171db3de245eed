import { deepseek } from 'throughline/hosts/deepseek';
import { embedded } from 'throughline/hosts/embedded';
import { kandev } from 'throughline/hosts/kandev';
import { opencode } from 'throughline/hosts/opencode';
import { type startWorker, ThroughlineError } from 'throughline/worker';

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
    return adapter({ url: url.href, credentials });
  };
}
