// A seam is a place where a reply can be parsed in two parts and still read as one. The parser's own
// blocks say where seams are. This file finds them, and joins the two sides again.
import type { Token } from 'markdown-it';
import { parseBlocks, weigh } from './parser.ts';
import { MAX_TEX_LENGTH } from './tex.ts';
import type { Branch, Node } from './tree.ts';

/** A block that has no seam and weighs more than this is cut all the same. */
const MAX_WEIGHT = 3000;
/** A browser lays out a whole table for each new row, so a longer one starts anew, with its head. */
const MAX_TABLE_ROWS = 500;

export interface Seam {
  /** The kind of block that goes on across it. */
  readonly within?: 'list' | 'table' | 'code' | 'paragraph';
  /** What the parser must read first to know that: a table's head, or an opening fence. */
  readonly preface: string;
  /** The white space at which a paragraph was cut. */
  readonly gap?: string;
}

export const BETWEEN_BLOCKS: Seam = { preface: '' };

/** A late seam in `text`, which follows `preface` and stops anywhere, and how far in it lies. */
export function findSeam(preface: string, text: string): { seam: Seam; at: number } | undefined {
  const tokens = parseBlocks(preface + text);
  const lines = (preface + text).split(/(?<=\n|\r(?!\n))/);
  const firstLine = preface.match(/\n|\r(?!\n)/g)?.length ?? 0;
  // Only the next line tells whether a line heads a table, and the last one may be unfinished.
  const lastLine = lines.length - 3;
  const before = (line: number, seam: Seam) => ({
    seam,
    at: lines.slice(firstLine, line).join('').length,
  });

  let block: Token | undefined;
  let latest: { line: number; seam: Seam } | undefined;
  let afterBlank: number | undefined;
  let weight = 0;
  for (const token of tokens) {
    // A section is drawn in one frame, so dense markup gets an earlier seam.
    if (latest && (weight += weigh([token])) > MAX_WEIGHT) break;
    const line = token.map?.[0];
    if (line === undefined || line > lastLine) continue;
    // A formula has begun whose end may be still to come.
    const opens = token.type === 'inline' && /^ *(\$\$|\\\[) *$/m.test(token.content);
    if (opens && lines.slice(token.map![1]).join('').length <= MAX_TEX_LENGTH) break;
    if (token.level === 0) block = token;
    const seam = line > firstLine && seamBefore(token, line, block!, lines);
    if (!seam) continue;
    latest = { line, seam };
    if (token === block && !lines[line - 1]!.trim()) afterBlank = line;
  }

  // Best, because no inline formula or definition reaches across a blank line.
  if (afterBlank) return before(afterBlank, BETWEEN_BLOCKS);
  if (latest) return before(latest.line, latest.seam);
  if (block?.type === 'fence' && lastLine > firstLine && lastLine < block.map![1]) {
    return before(lastLine, { within: 'code', preface: lines[0]! });
  }
  if (weigh(tokens) <= MAX_WEIGHT) return undefined;

  const innermost = tokens.findLast(({ map }) => map)!.map![0];
  if (innermost > firstLine) return before(innermost, BETWEEN_BLOCKS);
  return cutParagraph(text);
}

function seamBefore(token: Token, line: number, block: Token, lines: string[]): Seam | undefined {
  if (token === block) return BETWEEN_BLOCKS;
  const top = block.map![0];
  if (token.type === 'list_item_open' && token.level === 1 && line > top) {
    return { within: 'list', preface: '' };
  }
  if (token.type === 'tr_open' && block.type === 'table_open' && line > top + 2) {
    return { within: 'table', preface: lines[top]! + lines[top + 1]! };
  }
  return undefined;
}

/** At a line's end, or else before a word: a mark there could be taken for the start of a block. */
function cutParagraph(text: string): { seam: Seam; at: number } {
  const [head = text.slice(0, -1)] =
    /^[^]{99,}\n|^[^]{99,}\s(?=\p{L})|^[^]+(?=[^])/u.exec(text) ?? [];
  const gap = head.slice(head.trimEnd().length);
  return { seam: { within: 'paragraph', preface: '', gap }, at: head.length };
}

/** Adds to `blocks` those that follow `seam`. */
export function joinAt(seam: Seam, blocks: Node[], following: readonly Node[]): void {
  const [last, [next, ...rest]] = [blocks.at(-1), following];
  if (seam.within && typeof last === 'object' && typeof next === 'object') {
    blocks.splice(-1, 1, ...joined(seam, last, next), ...rest);
  } else {
    blocks.push(...following);
  }
}

function joined(seam: Seam, last: Exclude<Node, string>, next: Exclude<Node, string>): Node[] {
  if (last.type === 'code' && next.type === 'code') {
    return [{ ...last, code: last.code + next.code }];
  }
  if (last.type !== 'element' || next.type !== 'element' || last.tag !== next.tag) {
    return [last, next];
  }
  switch (seam.within) {
    case 'list':
      return [extended(last, next.children)];
    case 'table': {
      const [head, body] = last.children as [Branch, Branch];
      const rows = (next.children[1] as Branch | undefined)?.children ?? [];
      if (body.children.length >= MAX_TABLE_ROWS) return [last, next];
      return [{ ...last, children: [head, extended(body, rows)] }];
    }
    default:
      return [last.tag === 'p' ? { ...extended(last, [seam.gap!]), continues: true } : last, next];
  }
}

const extended = (branch: Branch, more: readonly Node[]): Branch => ({
  ...branch,
  children: branch.children.concat(more),
});
