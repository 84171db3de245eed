// What a query matches: its words in any order, whatever their case and accents.

import type { HostRow, Json, Part, Row } from './model.ts';
import type { SearchHit } from './snapshots.ts';

const SNIPPET_BEFORE = 40;
const SNIPPET_CHARS = 160;

const NOT_ASCII = /[\u0080-\uffff]/;
/** Accents, and the vowel points of Hebrew and Arabic. In other scripts a mark makes another letter. */
const ACCENTS = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f\ufeff]+/g;
/** Letters that Unicode does not take apart, though people type them as the plain ones. */
const PLAIN: Record<string, string> = { ß: 'ss', ς: 'σ', ı: 'i', ø: 'o', ł: 'l', đ: 'd', '’': "'" };
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u;

export function fold(text: string): string {
  if (!NOT_ASCII.test(text)) return text.toLowerCase();
  const lowered = text.normalize('NFKD').replace(ACCENTS, '').toLowerCase();
  return lowered.replace(/[ßςıøłđ’]/g, (letter) => PLAIN[letter]!);
}

export function wordsOf(query: string): string[] {
  const split = (run: string): string[] =>
    Array.from(new Intl.Segmenter(undefined, { granularity: 'word' }).segment(run))
      .filter(({ isWordLike }) => isWordLike)
      .map(({ segment }) => segment);
  const runs = query.split(/\s+/).flatMap((run) => (UNSPACED.test(run) ? split(run) : run));
  return [...new Set(runs.map(fold))].filter(Boolean);
}

/** Those that JSON does not escape. A row whose JSON lacks one of them need not be parsed. */
export function literalOf(words: readonly string[]): string[] {
  return words.filter((word) => JSON.stringify(word) === `"${word}"`);
}

export function hasAll(text: string, words: readonly string[]): boolean {
  const folded = fold(text);
  return words.every((word) => folded.includes(word));
}

/** Tells whether a text, such as a title, has all the words of `query`, as `search` would. */
export function matcher(query: string): (text: string) => boolean {
  const words = wordsOf(query);
  return (text) => hasAll(text, words);
}

/** All that a reader of the row can see. */
export function textOf({ parts }: Row | HostRow): string {
  return parts.flatMap(visibleIn).filter(Boolean).join('\n');
}

function visibleIn(part: Part): (string | undefined)[] {
  switch (part?.type) {
    case 'text':
    case 'reasoning':
    case 'notice':
      return [part.text];
    case 'tool':
      return [part.title, ...stringsIn(part.input), part.output, ...stringsIn(part.result)];
    case 'plan':
      return part.entries.map(({ text }) => text);
    case 'file':
      return [part.name];
    case 'source':
      return [part.title, part.url];
    default:
      return [];
  }
}

function stringsIn(value: Json | undefined): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** For a row that has all of `words`. */
export function hitOf(sessionId: string, row: Row | HostRow, words: readonly string[]): SearchHit {
  const { id: rowId, key, role, time } = row;
  return { sessionId, rowId, key, role, time, ...excerpt(textOf(row), words) };
}

/** The text around the first match, and where the words lie in it. */
export function excerpt(
  text: string,
  words: readonly string[],
): { snippet: string; marks: [start: number, end: number][] } {
  const whole = fold(text);
  const first = Math.min(...words.map((word) => whole.indexOf(word)));
  const start = Math.max(0, unfold(text, first) - SNIPPET_BEFORE);
  const cut = text
    .slice(start, start + SNIPPET_CHARS)
    // A cut may have gone through an emoji.
    .replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '')
    .replace(/\s+/g, ' ')
    .trim();
  const snippet = `${start > 0 ? '…' : ''}${cut}${start + SNIPPET_CHARS < text.length ? '…' : ''}`;
  const folded = fold(snippet);
  const found = words.flatMap((word) => {
    const starts: number[] = [];
    for (let at = folded.indexOf(word); at >= 0; at = folded.indexOf(word, at + word.length)) {
      starts.push(at);
    }
    return starts.map((at): [number, number] => [at, at + word.length]);
  });
  const marks: [number, number][] = [];
  for (const [from, until] of found.toSorted(([a], [b]) => a - b)) {
    const mark: [number, number] = [unfold(snippet, from), unfold(snippet, until)];
    const last = marks.at(-1);
    if (last && mark[0] <= last[1]) last[1] = Math.max(last[1], mark[1]);
    else marks.push(mark);
  }
  return { snippet, marks };
}

/** The index in `text` that `index` in its folded form stands for. */
function unfold(text: string, index: number): number {
  if (!NOT_ASCII.test(text)) return index;
  let folded = 0;
  let at = 0;
  // Whole blocks first: folding a long row one character at a time would stall the worker.
  for (const [block] of text.matchAll(/.{1,1024}/gsu)) {
    const { length } = fold(block);
    if (folded + length > index) break;
    folded += length;
    at += block.length;
  }
  for (const character of text.slice(at)) {
    folded += fold(character).length;
    if (folded > index) break;
    at += character.length;
  }
  return at;
}
