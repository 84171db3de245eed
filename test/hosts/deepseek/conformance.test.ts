import { deepseek } from 'throughline/hosts/deepseek';
import { conform } from '../conform.ts';
import { start } from './index.ts';

conform(start, (url) => deepseek({ url }), {
  supports: { lookup: true, deduplication: false, clientSessionIds: true },
  questions: true,
  subagents: true,
});
