import { cookies } from 'next/headers';
import { endLogin } from '../../../lib/db.js';

export async function POST() {
  const jar = await cookies();
  endLogin(jar.get('login')?.value ?? '');
  jar.delete('login');
  return new Response(null, { status: 204 });
}
