import { opencode } from '../../../src/worker/hosts/opencode/index.ts';
import { conform } from '../conform.ts';
import { start } from './index.ts';

conform(start, (url) => opencode({ url }), {
  supports: {
    lookup: true,
    deduplication: false,
    clientSessionIds: false,
    identity: true,
    lateStop: true,
    rename: true,
    delete: true,
    files: true,
    replace: true,
  },
  kind: 'opencode',
  agents: async (host) => Object.keys(await host.api('GET', '/session/status')).length,
  questions: true,
  subagents: true,
  delete: (host, id) => host.api('DELETE', `/session/${id}`),
});
