import { kandev } from 'throughline/hosts/kandev';
import { conform } from '../conform.ts';
import { start } from './index.ts';

conform(start, (url) => kandev({ url }), {
  supports: { lookup: true, deduplication: true },
  delete: (host, id) => host.delete(id),
});
