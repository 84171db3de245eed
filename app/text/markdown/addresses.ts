// Where a web address in running text ends, by GFM's rules.

/** Also ends at the punctuation of scripts that put no space after it. */
const ADDRESS = /[\p{L}\p{N}[][^\s<>"`\u3000-\u303f\uff00-\uff0f\uff1a-\uff1f]*/uy;
const OPENERS: Record<string, string> = { ')': '(', ']': '[' };

/** The length of the address whose host name starts at `start`, or 0 if there is none. */
export function addressLength(text: string, start: number): number {
  ADDRESS.lastIndex = start;
  const [address = ''] = ADDRESS.exec(text) ?? [];
  const times = (mark: string): number => address.split(mark).length - 1;
  const unopened = new Map(
    Object.entries(OPENERS).map(([closer, opener]) => [closer, times(closer) - times(opener)]),
  );

  let end = address.length;
  for (; end > 0; end--) {
    const last = address[end - 1]!;
    const excess = unopened.get(last) ?? 0;
    if (excess > 0) unopened.set(last, excess - 1);
    else if (!"?!.,:;*_~'".includes(last)) break;
    // An entity, such as `&amp;`, goes whole.
    if (last === ';')
      end -= /&\w+$/.exec(address.slice(Math.max(0, end - 33), end - 1))?.[0].length ?? 0;
  }
  return Math.max(0, end);
}
