import { useCallback, useEffect, useMemo, useRef } from 'react';
import { useSession } from 'throughline/react';
import { Title } from '../attention/Title.tsx';
import { Composer } from '../composer/Composer.tsx';
import { settingsOf } from '../composer/setting-list.ts';
import { Unattended } from '../composer/Settings.tsx';
import { titleOf } from '../format.ts';
import { Requests } from '../requests/Requests.tsx';
import { Link, LIST_PATH, sessionPath } from '../router.tsx';
import { sync } from '../sync.ts';
import { Transcript, type TranscriptHandle } from '../transcript/Transcript.tsx';
import { focusMain } from '../ui/focus.ts';
import { Icon } from '../ui/Icon.tsx';
import { EditPrompt } from './EditPrompt.tsx';
import { KeepOffline } from './KeepOffline.tsx';
import { NoRows } from './NoRows.tsx';
import { Refused } from './Refused.tsx';
import { SessionMenu } from './SessionMenu.tsx';
import './session.css';

export function SessionView({ id }: { id: string }) {
  const session = useMemo(() => sync.session(id), [id]);
  const snapshot = useSession(sync, id);
  const { phase, parentId, projections, requests, running } = snapshot;
  const transcript = useRef<TranscriptHandle>(null);
  const showLatest = useCallback(() => transcript.current?.showLatest(), []);
  const turnPage = useCallback((pages: number) => transcript.current?.turnPage(pages), []);
  // On a phone, the link that led here is now hidden.
  useEffect(focusMain, []);

  const readable = phase === 'live' || phase === 'cached';
  const title = readable || snapshot.title ? titleOf(snapshot, snapshot.pending) : 'Session';
  const mark = requests.length > 0 ? '● ' : '';

  return (
    <>
      <Title>{`${mark}${title} · Throughline`}</Title>
      <div className="session-head">
        <Link
          className="button quiet square narrow-only"
          href={LIST_PATH}
          aria-label="Back to sessions"
        >
          <Icon name="back" />
        </Link>
        <h1 dir="auto">{title}</h1>
        {parentId !== undefined && (
          <Link className="badge" href={sessionPath(parentId)}>
            <span className="wide-only">Subagent ·</span> Open parent
          </Link>
        )}
        <Unattended settings={settingsOf(projections)} />
        <div className="session-tools">
          {readable && <KeepOffline session={session} snapshot={snapshot} />}
          <SessionMenu session={session} snapshot={snapshot} />
        </div>
      </div>

      {snapshot.refused && <Refused session={session} refused={snapshot.refused} />}

      <Transcript ref={transcript} session={session} snapshot={snapshot}>
        <NoRows session={session} snapshot={snapshot} />
      </Transcript>

      <Requests session={session} requests={requests} />
      <Composer
        session={session}
        running={running}
        fresh={phase === 'live' && snapshot.blank}
        projections={projections}
        onSend={showLatest}
        onPage={turnPage}
      />
      <EditPrompt session={session} onSend={showLatest} />
    </>
  );
}
