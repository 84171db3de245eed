import type { MouseEvent } from 'react';
import { useStatus, useStore } from 'throughline/react';
import { NotifyButton } from '../attention/NotifyButton.tsx';
import { Title } from '../attention/Title.tsx';
import { scope } from '../identity.ts';
import { InspectorButton } from '../inspector/Inspector.tsx';
import { SessionList } from '../list/SessionList.tsx';
import { Link, LIST_PATH, navigate, sessionPath, useOpenSessionId } from '../router.tsx';
import { SessionView } from '../session/SessionView.tsx';
import { sync } from '../sync.ts';
import { Empty } from '../ui/Empty.tsx';
import { Icon } from '../ui/Icon.tsx';
import { useAction } from '../ui/useAction.ts';
import { Banner, Banners } from './Banners.tsx';
import { Connection } from './Connection.tsx';
import { SignedOut, SignOutButton } from './SignOut.tsx';
import './frame.css';

export function App() {
  const status = useStatus(sync);
  const { keys } = useStore(scope);
  const openId = useOpenSessionId();
  const creation = useAction();
  function create({ detail }: MouseEvent): void {
    // A session is made faster than the second half of a double click comes.
    if (detail < 2) creation.run(async () => navigate(sessionPath(await sync.create())));
  }

  if (status.tab === 'signed-out') return <SignedOut />;

  return (
    <div className="app" data-pane={openId || creation.busy ? 'session' : 'list'}>
      <header className="top">
        <Link className="brand" href={LIST_PATH}>
          <img src="icon.svg" alt="" width={24} height={24} />
          <span>Throughline</span>
        </Link>
        <Connection status={status} />
        <button className="new-session" onClick={create}>
          <Icon name="plus" />
          <span className="wide-only">New session</span>
        </button>
      </header>

      <aside className="banners" aria-label="Notices">
        <Banners status={status} />
        {creation.error && (
          <Banner kind="error" action="Dismiss" onAction={creation.dismiss}>
            No session was created. {creation.error}
          </Banner>
        )}
      </aside>

      <SessionList key={keys} openId={openId} />
      <footer className="tools">
        <InspectorButton />
        <NotifyButton />
        <SignOutButton />
      </footer>

      <main>
        {creation.busy ? (
          <Empty title="Starting a session…" />
        ) : openId ? (
          <SessionView key={keys + openId} id={openId} />
        ) : (
          <Welcome />
        )}
      </main>
    </div>
  );
}

function Welcome() {
  return (
    <div className="empty">
      <Title>Throughline</Title>
      <img src="icon.svg" alt="" width={56} height={56} />
      <h1>Pick a session, or start one</h1>
      <p>What you read stays on this device, and what you write is sent when the Host is there.</p>
    </div>
  );
}
