// Each kind of preview, as lines to read.
import { structuredPatch } from 'diff';
import type { Preview } from 'throughline';

export interface Line {
  /** A `note` is about the lines, such as where in the file they are. */
  readonly kind: 'added' | 'removed' | 'same' | 'note' | 'text';
  readonly text: string;
}

export interface Listing {
  readonly heading?: string;
  readonly remark?: string;
  readonly lines: readonly Line[];
  readonly prose?: true;
}

/** Finding the least difference takes quadratic time. Past this, all goes and all comes. */
const MAX_CHANGED_LINES = 1000;

export function listingOf(preview: Preview): Listing {
  switch (preview.type) {
    case 'diff': {
      const lines = diffLines(preview.oldText ?? '', preview.newText);
      const isNew = preview.oldText === undefined;
      return { heading: preview.path, remark: (isNew ? 'New file ' : '') + tally(lines), lines };
    }
    case 'patch': {
      const lines = patchLines(preview.patch, preview.path);
      return { heading: preview.path, remark: tally(lines), lines };
    }
    case 'command':
      return { heading: preview.cwd && `in ${preview.cwd}`, lines: textLines(preview.command) };
    case 'text':
      return { lines: textLines(preview.text.replaceAll('\r\n', '\n')), prose: true };
    default:
      return { heading: preview.type, lines: textLines(JSON.stringify(preview, null, 2)) };
  }
}

const split = (text: string): string[] => (text ? text.replace(/\n$/, '').split('\n') : []);

export const textLines = (text: string): Line[] =>
  split(text).map((line) => ({ kind: 'text', text: line }));

function tally(lines: readonly Line[]): string {
  const countOf = (kind: Line['kind']): number => lines.filter((line) => line.kind === kind).length;
  const [added, removed] = [countOf('added'), countOf('removed')];
  return [added && `+${added}`, removed && `−${removed}`].filter(Boolean).join(' ');
}

/** Carriage returns are noise where every line has one, and news where only some do. */
function tidy(...texts: string[]): string[] {
  const isUniform = !texts.some((text) => /(?<!\r)\n/.test(text));
  return isUniform ? texts.map((text) => text.replaceAll('\r\n', '\n')) : texts;
}

function diffLines(oldText: string, newText: string): Line[] {
  const [before = '', after = ''] = tidy(oldText, newText);
  if (before === after) return [{ kind: 'note', text: before ? 'No change' : 'Empty' }];

  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES };
  // Agents give excerpts, which end in mid-line. A missing line end matters only if it changes.
  const end = before.endsWith('\n') || after.endsWith('\n') ? '' : '\n';
  const patch =
    before && after && structuredPatch('', '', before + end, after + end, '', '', options);
  if (!patch) {
    return [
      ...split(before).map((text): Line => ({ kind: 'removed', text })),
      ...split(after).map((text): Line => ({ kind: 'added', text })),
    ];
  }
  // For the same reason it gives no line numbers: they would count from the excerpt's start.
  return patch.hunks.flatMap(({ lines }, index): Line[] => [
    ...(index > 0 ? [{ kind: 'note', text: '⋯' } as const] : []),
    ...lines.map(hunkLine),
  ]);
}

const KINDS: Record<string, Line['kind']> = { '+': 'added', '-': 'removed', ' ': 'same' };

function hunkLine(line: string): Line {
  const kind = KINDS[line.charAt(0) || ' '];
  return kind ? { kind, text: line.slice(1) } : { kind: 'note', text: line };
}

const HUNK = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const HEADER = /^(?:---|\+\+\+|Index:) (.*)|^=+$/;

/** No line is left out but the headers that only repeat `path`. */
function patchLines(patch: string, path: string | undefined): Line[] {
  const known = path === undefined ? [''] : ['', path, `a/${path}`, `b/${path}`];
  const lines: Line[] = [];
  // Inside a hunk, `--- x` is the removal of `-- x`.
  let [oldLeft, newLeft] = [0, 0];
  for (const text of split(tidy(patch)[0]!)) {
    const hunk = HUNK.exec(text);
    if (hunk) [oldLeft, newLeft] = [Number(hunk[1] ?? 1), Number(hunk[2] ?? 1)];
    const header = oldLeft <= 0 && newLeft <= 0 && HEADER.exec(text);
    if (header) {
      if (!known.includes(header[1]?.trim() ?? '')) lines.push({ kind: 'note', text });
      continue;
    }
    const line = hunkLine(text);
    if (line.kind === 'same' || line.kind === 'removed') oldLeft--;
    if (line.kind === 'same' || line.kind === 'added') newLeft--;
    lines.push(line);
  }
  return lines;
}
