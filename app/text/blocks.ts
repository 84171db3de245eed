// Long text is cut into blocks, so that a stream redoes only the last one and the browser lays out
// only those in view. Joined, the blocks are the text again.

const PLAIN_BLOCK = 8000;
const MARKDOWN_BLOCK = 2000;
/** Markdown takes quadratic time on some input. Code fences do not, and are not counted. */
const PROSE_LIMIT = 16_000;
/** Parsing more than this at once would stall the tab. */
const MARKDOWN_LIMIT = 64_000;

export function plainBlocks(text: string): string[] {
  const blocks: string[] = [];
  let start = 0;
  while (text.length - start > PLAIN_BLOCK) {
    const most = text.slice(start, start + PLAIN_BLOCK);
    const pairIsCut = /[\ud800-\udbff]/.test(most.slice(-1));
    const length =
      most.lastIndexOf('\n') + 1 || most.lastIndexOf(' ') + 1 || PLAIN_BLOCK - Number(pairIsCut);
    blocks.push(most.slice(0, length));
    start += length;
  }
  return [...blocks, text.slice(start)];
}

export interface Block {
  readonly text: string;
  /** False where it is too long to parse, and is shown as it is. */
  readonly parse: boolean;
}

const FENCE = /^\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})/;
/** After a blank line, such a line continues nothing above it. */
const FRESH_START = /^(?![-*+]\s|\d+[.)]\s)\S/;

/** Marks that nest take seconds, or overflow the stack, long before the limit on length. */
const isTangled = (line: string): boolean =>
  /^(?:\s*(?:>|[-+*] |\d+[.)] )){30}/.test(line) || line.replace(/[^*_~[]+/g, '').length > 500;

export function markdownBlocks(text: string): Block[] {
  const blocks: Block[] = [];
  let [start, end, prose] = [0, 0, 0];
  let fence: string | undefined;
  let afterBlank = false;

  for (const line of text.slice(0, MARKDOWN_LIMIT).split(/(?<=\n)/)) {
    if (!fence && afterBlank && end - start > MARKDOWN_BLOCK && FRESH_START.test(line)) {
      blocks.push({ text: text.slice(start, end), parse: prose <= PROSE_LIMIT });
      [start, prose] = [end, 0];
    }
    const marker = FENCE.exec(line.slice(0, 200))?.[1];
    if (!fence) {
      fence = marker;
      prose += isTangled(line) ? Infinity : line.length;
    } else if (marker?.startsWith(fence) && line.trim() === marker) {
      fence = undefined;
    }
    afterBlank = !line.trim();
    end += line.length;
  }
  blocks.push({ text: text.slice(start), parse: prose <= PROSE_LIMIT && end === text.length });
  return blocks;
}
