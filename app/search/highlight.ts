const NAME = 'found';
/** Enough for any screen, and a bound for a row of megabytes. */
const MAX_MATCHES = 200;

const escape = (word: string): string => word.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** Where `words` stand in the text under `element`. */
export function matchesIn(element: Element, words: readonly string[]): Range[] {
  if (words.length === 0) return [];
  const pattern = new RegExp(words.map(escape).join('|'), 'giu');
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const ranges: Range[] = [];
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    for (const { index, 0: match } of (node as Text).data.matchAll(pattern)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + match.length);
      if (ranges.push(range) === MAX_MATCHES) return ranges;
    }
  }
  return ranges;
}

/** Paints `words` without touching what React drew. Returns a function that takes the paint off. */
export function highlight(element: Element, words: readonly string[]): () => void {
  // In a browser without highlights, the row's own tint has to do.
  const paint = (): unknown =>
    CSS.highlights?.set(NAME, new Highlight(...matchesIn(element, words)));
  const changes = new MutationObserver(paint);
  changes.observe(element, { subtree: true, childList: true, characterData: true });
  paint();
  return () => {
    changes.disconnect();
    CSS.highlights?.delete(NAME);
  };
}
