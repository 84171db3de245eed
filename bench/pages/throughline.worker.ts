import { embedded } from 'throughline/hosts/embedded';
import { startWorker } from 'throughline/worker';

startWorker({ host: ({ params }) => embedded({ url: params.host }) });
