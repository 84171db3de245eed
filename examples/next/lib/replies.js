// The replies that are streaming, so that a page can resume or stop one. With several servers
// they would be in Redis.
const replies = (globalThis.replies ??= new Map());
const keyOf = (user, id) => JSON.stringify([user, id]);

/** Reads `stream` to its end, whether or not a page is still listening. */
export async function keepReply(user, id, stream, stop) {
  const [read, kept] = stream.pipeThrough(new TextEncoderStream()).tee();
  const reply = { kept, stop };
  replies.set(keyOf(user, id), reply);
  await read.pipeTo(new WritableStream()).catch(console.error);
  if (replies.get(keyOf(user, id)) === reply) replies.delete(keyOf(user, id));
}

/** The running reply from its start, if there is one. */
export function replayReply(user, id) {
  const reply = replies.get(keyOf(user, id));
  if (!reply) return undefined;
  const [copy, kept] = reply.kept.tee();
  reply.kept = kept;
  return copy;
}

export const stopReply = (user, id) => replies.get(keyOf(user, id))?.stop();
