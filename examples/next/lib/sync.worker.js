import { startWorker } from 'throughline/worker';
import { host } from './host.js';

startWorker({ host });
