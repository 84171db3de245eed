import type { PendingPrompt, Session } from 'throughline';
import { useStatus } from 'throughline/react';
import { size } from '../format.ts';
import { editPending } from '../session/EditPrompt.tsx';
import { sync } from '../sync.ts';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';

const STATES: Record<string, string> = {
  waiting: 'Waiting to be sent',
  sending: 'Sending…',
  accepted: 'Accepted',
  queued: 'Queued on the Host',
  uncertain: 'Uncertain: the Host may have this already, and a retry could run it twice.',
  rejected: 'Rejected.',
  lost: 'Lost: the Host accepted this, then dropped it.',
};

interface Props {
  session: Session;
  prompt: PendingPrompt;
}

export function PendingControls({ session, prompt }: Props) {
  const { id, state, saved, held, uploaded, replaces, error } = prompt;
  const { supports } = useStatus(sync);
  const action = useAction();
  const reason = (state === 'rejected' || state === 'waiting') && error?.message;
  const stuck = state === 'uncertain' || state === 'rejected' || state === 'lost';
  const discard = (label: string) => (
    <button
      className="quiet small"
      // The next prompt moves under the pointer in the middle of a double click.
      onClick={({ detail }) => detail < 2 && action.run(() => session.discard(id))}
    >
      {label}
    </button>
  );

  return (
    <div className="meta pending" data-stuck={stuck}>
      {!saved && <span className="badge failed">Not saved</span>}
      {replaces && <span className="badge">Replaces an earlier prompt</span>}
      {uploaded && (
        <>
          <progress aria-label="Upload" value={uploaded.bytes} max={uploaded.total} />
          {size(uploaded.bytes)} of {size(uploaded.total)} ·
        </>
      )}
      <span>
        {held ? 'Held while it is edited' : (STATES[state] ?? state)}{' '}
        {reason && `${state === 'waiting' ? '· ' : ''}${reason}`}
      </span>
      {(stuck || state === 'waiting') && (
        <span className="actions">
          {stuck && (
            <button className="small" onClick={() => action.run(() => session.retry(id))}>
              Retry
            </button>
          )}
          <button className="quiet small" onClick={() => editPending(session, prompt)}>
            Edit
          </button>
          {discard('Discard')}
        </span>
      )}
      {state === 'queued' && supports.withdraw && discard('Withdraw')}
      <Problem>{action.error}</Problem>
    </div>
  );
}
