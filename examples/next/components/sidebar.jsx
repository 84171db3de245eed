'use client';
import Link from 'next/link';

export function Sidebar({ user, chats, openId }) {
  async function signOut() {
    await fetch('/api/logout', { method: 'POST' });
    location.assign('/login');
  }

  return (
    <aside>
      <header>
        <b>{user}</b>
        <button onClick={() => void signOut()}>Sign out</button>
      </header>
      <Link href="/">New chat</Link>
      <nav>
        {chats.map(({ id, title }) => (
          <Link key={id} href={`/chat/${id}`} aria-current={id === openId}>
            {title ?? 'Untitled'}
          </Link>
        ))}
      </nav>
    </aside>
  );
}
