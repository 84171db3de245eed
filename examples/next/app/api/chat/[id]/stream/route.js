import { UI_MESSAGE_STREAM_HEADERS } from 'ai';
import { signedIn } from '../../../../../lib/auth.js';
import { replayReply } from '../../../../../lib/replies.js';

export const GET = signedIn(({ user, id }) => {
  const stream = replayReply(user, id);
  return new Response(stream, stream ? { headers: UI_MESSAGE_STREAM_HEADERS } : { status: 204 });
});
