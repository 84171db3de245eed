import { cookies } from 'next/headers';
import { createLogin } from '../../../lib/db.js';

/** A real app would ask for a password too. */
export async function POST(request) {
  const name = (await request.formData()).get('name')?.trim();
  if (name) (await cookies()).set('login', createLogin(name), COOKIE);
  return new Response(null, { status: 303, headers: { location: '/' } });
}

const COOKIE = { httpOnly: true, sameSite: 'lax', maxAge: 30 * 24 * 60 * 60 };
