import { signedIn } from '../../../../../lib/auth.js';
import { stopReply } from '../../../../../lib/replies.js';

export const POST = signedIn(({ user, id }) => {
  stopReply(user, id);
  return new Response(null, { status: 204 });
});
