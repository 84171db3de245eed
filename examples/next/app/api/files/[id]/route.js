import { signedIn } from '../../../../lib/auth.js';
import { loadFile } from '../../../../lib/db.js';

export const GET = signedIn(({ user, id }) => {
  const file = loadFile(user, id);
  if (!file) return new Response('No such file.', { status: 404 });
  const cache = { 'cache-control': 'private, max-age=31536000, immutable', vary: 'cookie' };
  return new Response(file.bytes, { headers: { 'content-type': file.type, ...cache } });
});
