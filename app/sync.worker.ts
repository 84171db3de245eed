import { startWorker } from 'throughline/worker';
import { hostAt } from './adapter.ts';

// This script is served from assets/, under whatever prefix the app has.
startWorker({ host: hostAt(new URL('../host', location.href)) });

const label: string | undefined = import.meta.env.VITE_BUILD_LABEL;
if (label) console.info(`Throughline: the worker of build ${label} has started.`);
