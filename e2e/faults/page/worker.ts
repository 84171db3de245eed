import { embedded } from 'throughline/hosts/embedded';
import { startWorker } from 'throughline/worker';

self.build = import.meta.env.VITE_BUILD_LABEL;

// Only Chromium lets a test end a worker from outside.
new BroadcastChannel('end-worker').addEventListener('message', () => self.close());

startWorker({
  catchUp: self.build === 'no-catch-up' ? false : undefined,
  host({ params, credentials }) {
    self.hasLed = true;
    if (params.refuseOpens) {
      indexedDB.open = () => {
        throw new DOMException('The backing store cannot be opened.', 'UnknownError');
      };
    }
    return embedded({ url: new URL('/host', location.href).href, credentials });
  },
});
