import { generateId } from 'ai';
import { useSessions, useStatus } from 'throughline/react';
import { sync } from '../lib/sync.js';

export function Sidebar({ user, initialChats = [], openId }) {
  const { connection, tab, unsent, unsentElsewhere } = useStatus(sync);
  const list = useSessions(sync);
  const chats = list.phase === 'loading' ? initialChats : list.rows;

  async function signOut() {
    if (unsent + unsentElsewhere > 0 && !confirm('Unsent messages will be lost.')) return;
    await fetch('/api/logout', { method: 'POST' });
    await sync.signOut({ discardUnsent: true });
    location.assign('/login');
  }

  return (
    <aside>
      <header>
        <b>{user}</b>
        <small role="status">
          {tab === 'outdated' ? (
            <a href={`/chat/${openId}`}>Load the new version</a>
          ) : connection === 'needs-auth' ? (
            <a href="/login">Sign in</a>
          ) : (
            connection
          )}
        </small>
        <button disabled={connection !== 'online'} onClick={() => void signOut()}>
          Sign out
        </button>
      </header>
      <a href="/" onClick={(event) => open(event, generateId())}>
        New chat
      </a>
      <nav>
        {chats.map(({ id, title }) => (
          <a
            key={id}
            href={`/chat/${id}`}
            aria-current={id === openId}
            onClick={(event) => open(event, id)}
          >
            {title ?? 'Untitled'}
          </a>
        ))}
      </nav>
    </aside>
  );
}

/** `<Link>` would ask the server for a chat that is already here. */
function open(event, id) {
  if (event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, '', `/chat/${id}`);
}
