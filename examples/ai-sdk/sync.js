import { connect } from 'throughline';

export const user = new URLSearchParams(location.search).get('user') ?? 'ada';

export const sync = connect({
  account: user,
  credentials: () => `${user}-token`,
  worker: ({ name }) =>
    new SharedWorker(new URL('./sync.worker.js', import.meta.url), { type: 'module', name }),
  fallback: () => new Worker(new URL('./sync.worker.js', import.meta.url), { type: 'module' }),
});
