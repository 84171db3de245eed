import type { PendingPrompt, Session, SessionSnapshot } from 'throughline';
import { useStatus, useStore } from 'throughline/react';
import { size } from '../format.ts';
import { editPending } from '../session/EditPrompt.tsx';
import { sync } from '../sync.ts';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';
import { ReplaceAgain } from './ReplaceAgain.tsx';

const STATES: Record<string, string> = {
  waiting: 'Waiting to be sent',
  held: 'Held for editing',
  sending: 'Sending…',
  accepted: 'Accepted',
  queued: 'Queued on the Host',
  uncertain: 'Uncertain: the Host may have this already, and a retry could run it twice.',
  rejected: 'Rejected.',
  lost: 'Lost: the Host accepted this, then dropped it.',
};

const BLOCKING = new Set(['held', 'uncertain', 'rejected']);

function reasonFor(prompt: PendingPrompt, { pending, projections }: SessionSnapshot) {
  const { id, state, error } = prompt;
  if (state === 'rejected') return error?.message;
  const queueReason = projections?.queueReason;
  if (state === 'queued') return typeof queueReason === 'string' && queueReason;
  if (state !== 'waiting') return undefined;
  const first = pending.find((other) => other.id === id || BLOCKING.has(other.state));
  return first && first.id !== id ? 'A prompt above needs you first.' : error?.message;
}

interface Props {
  session: Session;
  prompt: PendingPrompt;
}

export function PendingControls({ session, prompt }: Props) {
  const { id, state, saved, uploaded, replaces } = prompt;
  const { supports } = useStatus(sync);
  const action = useAction();
  const reason = reasonFor(prompt, useStore(session));
  const stuck = state === 'uncertain' || state === 'rejected' || state === 'lost';
  const retry = (label: string, options?: { replaces: null }) => (
    <button className="small" onClick={() => action.run(() => session.retry(id, options))}>
      {label}
    </button>
  );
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
        {STATES[state] ?? state} {reason && `${stuck ? '' : '· '}${reason}`}
      </span>
      {(stuck || state === 'waiting' || state === 'held') && (
        <span className="actions">
          {state === 'rejected' && replaces ? (
            <>
              {retry('Send as new', { replaces: null })}
              <ReplaceAgain session={session} prompt={prompt} />
            </>
          ) : (
            stuck && retry('Retry')
          )}
          {state === 'held' && retry('Send now')}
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
