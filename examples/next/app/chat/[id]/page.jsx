import { redirect } from 'next/navigation';
import { Chat } from '../../../components/chat.jsx';
import { Sidebar } from '../../../components/sidebar.jsx';
import { currentUser } from '../../../lib/auth.js';
import { listChats, loadChat } from '../../../lib/db.js';

export default async function Page({ params }) {
  const { id } = await params;
  const user = (await currentUser()) ?? redirect('/login');
  return (
    <>
      <Sidebar user={user} chats={listChats(user)} openId={id} />
      <Chat key={id} id={id} initialMessages={loadChat(user, id)} />
    </>
  );
}
