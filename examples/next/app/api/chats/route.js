import { signedIn } from '../../../lib/auth.js';
import { listChats } from '../../../lib/db.js';

export const GET = signedIn(({ user }) => Response.json(listChats(user)));
