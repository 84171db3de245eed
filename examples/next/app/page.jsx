import { generateId } from 'ai';
import { redirect } from 'next/navigation';

export const dynamic = 'force-dynamic';

export default function Home() {
  redirect(`/chat/${generateId()}`);
}
