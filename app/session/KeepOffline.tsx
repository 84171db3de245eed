import { type Session, type SessionSnapshot, ThroughlineError } from 'throughline';
import { useStatus } from 'throughline/react';
import { count } from '../format.ts';
import { askToPersist } from '../persistence.ts';
import { sync } from '../sync.ts';
import { Icon } from '../ui/Icon.tsx';
import { Problem } from '../ui/Problem.tsx';
import { useAction } from '../ui/useAction.ts';

/** After these the wish is cancelled, or stands and goes on by itself: the snapshot says which. */
const NO_FAILURE = new Set(['aborted', 'offline', 'timeout', 'needs-auth']);

interface Props {
  session: Session;
  snapshot: SessionSnapshot;
}

export function KeepOffline({ session, snapshot }: Props) {
  const { keepWanted, keptOffline, download } = snapshot;
  const online = useStatus(sync).connection === 'online';
  const keeping = useAction();
  const releasing = useAction();
  const unfinished = keepWanted && !keptOffline;

  function keep(): void {
    releasing.dismiss();
    askToPersist();
    keeping.run(() =>
      session.keepOffline().catch((error: unknown) => {
        if (!(error instanceof ThroughlineError && NO_FAILURE.has(error.code))) throw error;
      }),
    );
  }

  /** Unlike an abort signal, this also cancels a download that another tab began. */
  function release(): void {
    keeping.dismiss();
    releasing.run(() => session.stopKeepingOffline());
  }

  const failure = keeping.error && !keptOffline && !download && `Not downloaded. ${keeping.error}`;
  return (
    <>
      {unfinished && download && (
        <span className="download" role="progressbar" aria-label="Downloading the history">
          <span className="spinner" /> {count(download.rows, 'row')}
        </span>
      )}
      {unfinished && !download && (
        <span className="download">
          Not whole yet{!online && <span className="wide-only">: needs a connection</span>}
        </span>
      )}
      <button
        className="quiet small"
        aria-pressed={unfinished ? undefined : keptOffline}
        title={unfinished ? undefined : 'Store the whole history on this device, and keep it whole'}
        onClick={keepWanted ? release : keep}
      >
        <Icon name={unfinished ? 'close' : keptOffline ? 'check' : 'download'} />
        <span className="wide-only">{unfinished ? 'Cancel download' : 'Keep offline'}</span>
      </button>
      <Problem>{failure || releasing.error}</Problem>
    </>
  );
}
