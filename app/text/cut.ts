const LENGTH = 4000;

/**
 * Cuts long text into pieces, so that a stream redoes only the last one. Joined, they are the text
 * again, and more text never moves an earlier cut. A cut shows as a line break, so it is made at
 * one if there is any near.
 */
export function piecesOf(text: string): string[] {
  const pieces: string[] = [];
  let start = 0;
  while (text.length - start > LENGTH) {
    const end = cutAfter(text, start + LENGTH);
    if (end >= text.length) break;
    pieces.push(text.slice(start, end));
    start = end;
  }
  return [...pieces, text.slice(start)];
}

function cutAfter(text: string, from: number): number {
  const newline = text.slice(from, from + LENGTH).indexOf('\n');
  if (newline >= 0) return from + newline + 1;
  const space = text.slice(from + LENGTH, from + 2 * LENGTH).search(/\s/);
  if (space >= 0) return from + LENGTH + space + 1;
  const end = from + 2 * LENGTH;
  return /[\udc00-\udfff]/.test(text.charAt(end)) ? end + 1 : end;
}
