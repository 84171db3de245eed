import { deepseek } from 'throughline/hosts/deepseek';
import { embedded } from 'throughline/hosts/embedded';
import { kandev } from 'throughline/hosts/kandev';
import { opencode } from 'throughline/hosts/opencode';
import { startWorker, ThroughlineError } from 'throughline/worker';

// Imported statically: a SharedWorker misses the tabs that connect while its script awaits.
const adapters = { deepseek, embedded, kandev, opencode };

startWorker({
  host({ params, credentials }) {
    const [, adapter] = Object.entries(adapters).find(([kind]) => kind === params?.kind) ?? [];
    if (!adapter) {
      const kind = JSON.stringify(params?.kind);
      throw new ThroughlineError('incompatible-host', `This app has no adapter for ${kind}.`);
    }
    // This script is served from assets/, under whatever prefix the app has.
    return adapter({ url: new URL('../host', location.href).href, credentials });
  },
});

const label: string | undefined = import.meta.env.VITE_BUILD_LABEL;
if (label) console.info(`Throughline: the worker of build ${label} has started.`);
