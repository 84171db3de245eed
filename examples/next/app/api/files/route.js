import { signedIn } from '../../../lib/auth.js';
import { saveFile } from '../../../lib/db.js';

export const POST = signedIn(async ({ user, request }) => {
  const type = request.headers.get('content-type');
  if (!/^image\/(png|jpeg|gif|webp)$/.test(type)) {
    return new Response('Send a PNG, JPEG, GIF or WebP image.', { status: 415 });
  }
  const id = saveFile(user, type, Buffer.from(await request.arrayBuffer()));
  return Response.json({ path: `/api/files/${id}` });
});
