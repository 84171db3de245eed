import { embedded } from 'throughline/hosts/embedded';
import { startWorker } from 'throughline/worker';

startWorker({ host: () => embedded({ url: 'http://localhost:4870/host' }) });
