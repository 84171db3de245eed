// A page with no interface, which hands the public API to the tests as globals.
import { connect, offlineShell } from 'throughline';

const query = Object.fromEntries(new URLSearchParams(location.search));

/** `token` is read on each attempt to connect. */
window.start = ({ account = 'alice', token } = {}) => {
  window.token = token;
  window.sync = connect({
    account,
    params: query,
    credentials: () => window.token,
    worker: ({ name }) =>
      new SharedWorker(new URL('./worker.ts', import.meta.url), { type: 'module', name }),
    fallback: () => new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' }),
  });
  sync.sessions.subscribe(() => {});
};

/** Opens a session in place of the last one. `seen` gathers its every snapshot. */
window.show = (id) => {
  window.leave?.();
  window.session = sync.session(id);
  window.seen = [];
  window.leave = session.subscribe(() => seen.push(session.getSnapshot()));
};

window.textOf = ({ parts }) => parts.map(({ text }) => text ?? '').join('');

/** An error would lose its code on the way to the test. */
window.outcome = (promise) =>
  promise.then(
    (value) => ({ value }),
    ({ code, message }) => ({ code, message }),
  );

if (query.shell) window.shell = offlineShell('/sw.js');
if (!query.manual) start();
if (!query.manual && query.session) show(query.session);
