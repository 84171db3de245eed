import type { Session, SessionSnapshot } from 'throughline';
import { useStatus } from 'throughline/react';
import { sync } from '../sync.ts';
import { isOwnPrompt } from './items.ts';
import { Regenerate } from './Regenerate.tsx';

/** The line under the last row. It keeps its height when it has nothing to say. */
export function Working({ session, snapshot }: { session: Session; snapshot: SessionSnapshot }) {
  const { phase, running, requests, rows, pending, error } = snapshot;
  const { supports } = useStatus(sync);
  const idle = !running && phase !== 'gone' && pending.length + requests.length === 0;
  const prompt =
    idle && supports.replace ? rows.findLast(({ role }) => role === 'user') : undefined;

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

  return (
    <div className="working column">
      {prompt && isOwnPrompt(prompt) && <Regenerate session={session} prompt={prompt} />}
      {content()}
    </div>
  );
}
