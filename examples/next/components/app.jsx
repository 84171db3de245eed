'use client';
import { generateId } from 'ai';
import { usePathname, useRouter } from 'next/navigation';
import { useEffect } from 'react';
import { useStatus } from 'throughline/react';
import { sync } from '../lib/sync.js';
import { Chat } from './chat.jsx';
import { Sidebar } from './sidebar.jsx';

/** `rendered` is what the server had for this page. Offline there is none. */
export function App({ rendered }) {
  const router = useRouter();
  const id = usePathname().split('/')[2];
  const { identity, tab } = useStatus(sync);
  // Since the page was rendered, or since these chats were stored, someone else has signed in.
  const changedHands = Boolean(rendered && identity && identity !== rendered.user);

  useEffect(() => {
    if (changedHands) router.refresh();
  }, [changedHands, router]);
  useEffect(() => {
    if (!id) history.replaceState(null, '', `/chat/${generateId()}`);
  }, [id]);

  if (tab === 'signed-out') {
    return (
      <a className="login" href="/login">
        Sign in
      </a>
    );
  }
  if (changedHands || !id) return null;
  return (
    <>
      <Sidebar user={identity ?? rendered?.user} initialChats={rendered?.chats} openId={id} />
      <Chat key={id} id={id} initialMessages={id === rendered?.id ? rendered.messages : []} />
    </>
  );
}
