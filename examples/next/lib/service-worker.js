import { keepPageOffline, startBackgroundSync } from 'throughline/service-worker';
import { host } from './host.js';

keepPageOffline({ page: '/offline', files: '/offline/files', paths: /^\/($|chat\/)/ });
startBackgroundSync({ host });
