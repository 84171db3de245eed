import { embedded } from 'throughline/hosts/embedded';
import { startWorker } from 'throughline/worker';

startWorker({
  host: ({ credentials }) => embedded({ url: `${location.origin}/host`, credentials }),
});
