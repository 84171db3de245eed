import { type Session, type SessionSnapshot, ThroughlineError } from 'throughline';
import { count } from '../format.ts';
import { askToPersist } from '../persistence.ts';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';

export function KeepOffline({
  session,
  snapshot,
}: {
  session: Session;
  snapshot: SessionSnapshot;
}) {
  const { keptOffline, download } = snapshot;
  const keeping = useAction();
  const releasing = useAction();

  function keep(): void {
    releasing.dismiss();
    askToPersist();
    keeping.run(() =>
      session.keepOffline().catch((error: unknown) => {
        if (!(error instanceof ThroughlineError && error.code === 'aborted')) throw error;
      }),
    );
  }

  /** Unlike an abort signal, this also cancels a download that another tab began. */
  function release(): void {
    keeping.dismiss();
    releasing.run(() => session.stopKeepingOffline());
  }

  return (
    <div className="keep-offline">
      {download && (
        <span className="download" role="progressbar" aria-label="Downloading the history">
          <span className="spinner" /> {count(download.rows, 'row')}
        </span>
      )}
      <button
        className="quiet small"
        aria-pressed={download ? undefined : keptOffline}
        title={download ? undefined : 'Store the whole history on this device, and never evict it'}
        onClick={download || keptOffline ? release : keep}
      >
        <Icon name={download ? 'close' : keptOffline ? 'check' : 'download'} />
        <span className="wide-only">{download ? 'Cancel download' : 'Keep offline'}</span>
      </button>
      <Problem>{keeping.error ? `Not downloaded. ${keeping.error}` : releasing.error}</Problem>
    </div>
  );
}
