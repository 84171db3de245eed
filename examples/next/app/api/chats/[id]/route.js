import { signedIn } from '../../../../lib/auth.js';
import { loadChat } from '../../../../lib/db.js';

export const GET = signedIn(({ user, id }) => Response.json(loadChat(user, id)));
