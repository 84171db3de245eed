import { type ReactNode, useState } from 'react';
import type { Status } from 'throughline';
import { useStore } from 'throughline/react';
import { count } from '../format.ts';
import { LOGIN_URL, loginExpired, originRefused } from '../host.ts';
import { identityChanged, setIdentityChanged } from '../identity.ts';
import { shell } from '../sync.ts';

const MISSING: Record<string, string> = {
  'service-worker': 'a service worker (the page will not load offline)',
  'web-locks': 'Web Locks (tabs take over from each other more slowly)',
  'shared-worker': 'SharedWorker (one tab holds the connection for the others)',
};

/** The connection state says all there is to say about these. */
const ROUTINE = new Set(['offline', 'timeout', 'needs-auth']);

export function Banners({ status }: { status: Status }) {
  const { state } = useStore(shell);
  const [missingSeen, setMissingSeen] = useState(false);
  // Most browsers lack Background Sync, and the composer says so when it matters.
  const missing = status.missing.filter((name) => name !== 'background-sync');
  const changed = useStore(identityChanged);
  const mustLogIn = useStore(loginExpired) && status.connection !== 'online';
  const mustAllow = useStore(originRefused) && status.connection !== 'online';

  if (status.tab === 'outdated') {
    return (
      <Banner kind="outdated" action="Reload" onAction={shell.update}>
        This tab is outdated and no longer syncs: another runs a different version.
      </Banner>
    );
  }
  return (
    <>
      {state === 'update-ready' && (
        <Banner kind="update-ready" action="Update" onAction={shell.update}>
          An update is ready. Your drafts are kept.
        </Banner>
      )}
      {changed && (
        <Banner kind="identity" action="Dismiss" onAction={() => setIdentityChanged(false)}>
          Another Host or user has answered at this address. The earlier one’s sessions and drafts
          are set aside until it returns, with{' '}
          {status.unsentElsewhere > 0
            ? count(status.unsentElsewhere, 'unsent prompt')
            : 'any unsent prompts'}
          .
        </Banner>
      )}
      {mustLogIn && (
        <Banner kind="login">
          Your login has expired. Prompts wait until you <a href={LOGIN_URL}>log in again</a>.
        </Banner>
      )}
      {mustAllow && (
        <Banner kind="error">
          The server refuses pages at this address. Start it with{' '}
          <code>--allow-origin {location.origin}</code>.
        </Banner>
      )}
      {status.error && !mustLogIn && !mustAllow && !ROUTINE.has(status.error.code) && (
        <Banner kind="error">{status.error.message}</Banner>
      )}
      {status.storage === 'memory' && (
        <Banner kind="memory">
          Not saved: this browser’s storage is failing. Keep a tab open until your prompts are sent.
        </Banner>
      )}
      {missing.length > 0 && !missingSeen && (
        <Banner kind="missing" action="Dismiss" onAction={() => setMissingSeen(true)}>
          Running without {missing.map((name) => MISSING[name] ?? name).join(', ')}.
          {!isSecureContext && ' Use HTTPS or localhost for full support.'}
        </Banner>
      )}
    </>
  );
}

interface BannerProps {
  kind: string;
  action?: string;
  onAction?: () => void;
  children: ReactNode;
}

export function Banner({ kind, action, onAction, children }: BannerProps) {
  return (
    <div className="banner" data-banner={kind}>
      <p role={kind === 'missing' ? undefined : 'alert'}>{children}</p>
      {action && (
        <button className="small" onClick={onAction}>
          {action}
        </button>
      )}
    </div>
  );
}
