// What Throughline adds around the chat: a list, the connection, paging, and prompts that wait.
import { generateId } from 'ai';
import { useSyncExternalStore } from 'react';
import { useChat } from 'throughline/ai-sdk';
import { useSessions, useStatus } from 'throughline/react';
import { Chat } from './Chat.jsx';
import { sync, user } from './sync.js';

const report = (error) => alert(error.message);
// An id that the Host does not know is an empty chat, which its first prompt creates.
function newChat({ detail: clicks }) {
  if (clicks < 2) location.hash = generateId();
}

function onHashChange(listener) {
  addEventListener('hashchange', listener);
  return () => removeEventListener('hashchange', listener);
}

export function App() {
  const id = useSyncExternalStore(onHashChange, () => location.hash.slice(1));
  const { connection } = useStatus(sync);
  const { rows } = useSessions(sync);
  const other = user === 'ada' ? 'grace' : 'ada';
  return (
    <>
      <nav>
        <p>
          {user} is <span role="status">{connection}</span>.{' '}
          <a href={`?user=${other}`}>Be {other}</a>
        </p>
        <button onClick={newChat}>New chat</button>
        <ul>
          {rows.map((row) => (
            <li key={row.id}>
              <a href={`#${row.id}`} aria-current={row.id === id}>
                {row.title ?? 'New chat'}
              </a>
            </li>
          ))}
        </ul>
      </nav>
      {id && <Session key={id} id={id} />}
    </>
  );
}

function Session({ id }) {
  const { hasOlder, loadOlder, pending, session } = useChat(sync, id);
  return (
    <main>
      {hasOlder && <button onClick={() => loadOlder().catch(report)}>Show earlier messages</button>}
      <Chat sync={sync} id={id} />
      {pending.map(({ id, state, parts }) => (
        <p key={id}>
          “{parts.map((part) => part.text ?? part.name).join(' ')}” is {state}.{' '}
          <button onClick={() => session.discard(id).catch(report)}>Discard</button>
        </p>
      ))}
    </main>
  );
}
