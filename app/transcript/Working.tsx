import type { SessionSnapshot } from 'throughline';

/** The line under the last row. It keeps its height when it has nothing to say. */
export function Working({ snapshot }: { snapshot: SessionSnapshot }) {
  const { phase, running, requests, rows, error } = snapshot;

  function content() {
    if (rows.length > 0 && phase === 'gone') return 'This session was deleted on the Host.';
    if (rows.length > 0 && phase === 'cached') {
      const reason = error && error.code !== 'offline' ? error.message : 'There may be more.';
      return <span className="late">This is the stored copy. {reason}</span>;
    }
    if (requests.length > 0) return 'Waiting for your answer';
    if (!running || phase !== 'live') return null;
    return (
      <>
        <span className="spinner" /> Working…
      </>
    );
  }

  return <p className="working column">{content()}</p>;
}
