import { embedded } from '../../../src/worker/hosts/embedded/index.ts';
import { start } from './index.ts';
import { conform } from '../conform.ts';

conform(start, (url) => embedded({ url: `${url}/host` }), {
  supports: {
    lookup: true,
    deduplication: true,
    clientSessionIds: true,
    identity: true,
    pageAt: true,
    changes: true,
    lateStop: true,
    rename: true,
    delete: true,
    withdraw: true,
    files: true,
    replace: true,
    markRead: true,
    search: true,
    lateDelete: true,
  },
  delete: (host, id) => host.deleteSession(id),
});
