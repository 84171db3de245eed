import { cookies } from 'next/headers';
import { userOf } from './db.js';

export async function currentUser() {
  return userOf((await cookies()).get('login')?.value ?? '');
}

/** Wraps a route handler, which then gets `{ user, request }` and the path's parameters. */
export function signedIn(handler) {
  return async (request, { params }) => {
    const user = await currentUser();
    if (!user) return new Response('Sign in first.', { status: 401 });
    return handler({ ...(await params), user, request });
  };
}
