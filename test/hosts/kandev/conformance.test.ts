import { kandev } from 'throughline/hosts/kandev';
import { conform } from '../conform.ts';
import { start } from './index.ts';

conform(start, (url) => kandev({ url }), {
  supports: {
    search: true,
    lookup: true,
    deduplication: true,
    identity: true,
    pageAt: true,
    lateStop: true,
    rename: true,
    delete: true,
    withdraw: true,
    files: true,
  },
  kind: 'kandev',
  agents: (host) => host.agents(),
  questions: true,
  delete: (host, id) => host.delete(id),
});
