import { deepseek } from 'throughline/hosts/deepseek';
import { conform } from '../conform.ts';
import { start } from './index.ts';

conform(start, (url) => deepseek({ url }), {
  supports: {
    lookup: true,
    deduplication: false,
    clientSessionIds: true,
    identity: true,
    lateStop: true,
    rename: true,
    withdraw: true,
    files: true,
  },
  kind: 'deepseek',
  agents: async (host) => (await host.rpc('host.describe')).attachedSessions,
  questions: true,
  subagents: true,
});
