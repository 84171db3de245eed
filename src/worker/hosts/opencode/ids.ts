// OpenCode's ids are a prefix, a stamp and a random tail. The stamp is twelve hex digits: the low
// 36 bits of the time in milliseconds, then a counter.

const STAMP_PERIOD_MS = 2 ** 36;

export function stampInId(id: string | undefined): string | undefined {
  return /^[a-z]+_([\da-f]{12})/.exec(id ?? '')?.[1];
}

/** The Host's time at a recent stamp. This machine's clock only has to be right within a year. */
export function timeOf(stamp: string, now: number): number {
  const low = parseInt(stamp.slice(0, 9), 16);
  return low + Math.round((now - low) / STAMP_PERIOD_MS) * STAMP_PERIOD_MS;
}

/**
 * OpenCode orders messages of the same millisecond by id, so a prompt's id starts with a stamp of
 * the Host's, like those that it mints itself. The prompt's own id is the tail.
 */
export function messageIdOf(stamp: string, promptId: string): string {
  return `msg_${stamp}_tl_${promptId}`;
}

/** A file's id is the tail, so that its row can name it. */
export function partIdOf(messageId: string, index: number, fileId?: string): string {
  const id = `${messageId.replace('msg', 'prt')}_${String(index).padStart(4, '0')}`;
  return fileId ? `${id}_file_${fileId}` : id;
}

export function fileIdOf(partId: string): string | undefined {
  return /_tl_.+_\d{4}_file_(.+)$/.exec(partId)?.[1];
}

export function promptIdOf(messageId: string): string | undefined {
  return /^msg_[\da-f]{12}_tl_(.+)$/.exec(messageId)?.[1];
}

export function keyOf(time: number, id: string): string {
  return `${String(time).padStart(16, '0')} ${id}`;
}

/** A key for a message whose own time cannot place it, just below the message that follows it. */
export function keyBelow(key: string, id: string): string {
  return keyOf(parseInt(key, 10) - 1, `~${id}`);
}
