import { redirect } from 'next/navigation';
import { App } from '../../../components/app.jsx';
import { currentUser } from '../../../lib/auth.js';
import { listChats, loadChat } from '../../../lib/db.js';

export default async function Page({ params }) {
  const { id } = await params;
  const user = (await currentUser()) ?? redirect('/login');
  return <App rendered={{ user, chats: listChats(user), id, messages: loadChat(user, id) }} />;
}
