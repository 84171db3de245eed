import { signedIn } from '../../../lib/auth.js';

export const GET = signedIn(({ user }) => Response.json({ id: user }));
