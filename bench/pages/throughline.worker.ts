import { embedded } from 'throughline/hosts/embedded';
import { startWorker } from 'throughline/worker';

startWorker({
  // A worker's name has its account in it.
  catchUp: self.name.includes('no-catch-up') ? false : undefined,
  host: ({ params }) => embedded({ url: params.host }),
});
