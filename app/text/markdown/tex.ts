// Finds formulas. Their delimiters are also prices, shell variables and escaped brackets, so where
// there is doubt it is not a formula.
import type { StateBlock, StateInline } from 'markdown-it';

const FORMS = [
  { pattern: /\$\$((?:[^$\\`]|\\[^])+)\$\$/y, display: true, accepts: () => true },
  { pattern: /\\\(((?:[^\\`]|\\[^()])+)\\\)/y, display: false, accepts: () => true },
  {
    pattern: /\\\[((?:[^\\`]|\\[^[\]])+)\\\]/y,
    display: true,
    // Not `\[1\]` or `\[see above\]`.
    accepts: (tex: string) => /^\s[^]*\s$|\\[a-z{]|[=^]|_[{\d]/i.test(tex),
  },
  {
    // Not `$4 or $7`, `5$-7$`, `$HOME:$PATH` or `${a}/${b}`.
    pattern: /(?<![\w$])\$(?!\s)((?:[^$\\`\n]|\\.)+)(?<!\s)\$(?![\w$({])/y,
    display: false,
    // Not `$5 (in US$)`, or the gap between `"$"` and `"$"`.
    accepts: (tex: string) => tex.includes('\\') || !/^\d.* [(]?[a-z]{2}|^["',.;:)/?]/i.test(tex),
  },
  {
    // These may touch a word: `$n$th`, `H$_2$O`, `5$\mu$m`.
    pattern:
      /\$([^$`\s]*[\w)}](?=\$(?:st|nd|rd|th|s)\b)|[_^]?\\[a-z]+|[_^](?:\w|\{[^$`\s]+\}))\$/iy,
    display: false,
    accepts: () => true,
  },
];

/** A longer formula is not typeset, so no search for the end of one goes further. */
export const MAX_TEX_LENGTH = 4000;

export function texInline(state: StateInline, silent: boolean): boolean {
  const first = state.src[state.pos];
  if (first !== '$' && first !== '\\') return false;

  for (const { pattern, display, accepts } of FORMS) {
    pattern.lastIndex = state.pos;
    const [whole, tex] = pattern.exec(state.src) ?? [];
    if (!whole || !tex?.trim() || pattern.lastIndex > state.posMax || !accepts(tex)) continue;
    if (!silent) {
      Object.assign(state.push('tex', '', 0), { content: tex, markup: whole, meta: { display } });
    }
    state.pos += whole.length;
    return true;
  }
  return false;
}

const CLOSERS: Record<string, string> = { $$: '$$', '\\[': '\\]' };

/** A formula of several lines. One of them may be `- x` or `=`, which Markdown would take. */
export function texBlock(state: StateBlock, start: number, end: number, silent: boolean): boolean {
  const lineAt = (line: number): string =>
    state.src.slice(state.bMarks[line]! + state.tShift[line]!, state.eMarks[line]).trimEnd();

  if (state.sCount[start]! - state.blkIndent >= 4) return false;
  const opener = lineAt(start).slice(0, 2);
  const closer = CLOSERS[opener];
  if (!closer || lineAt(start).includes(closer, 2)) return false;

  // Only then may it hold a blank line. After `So $$`, a line of `$$` is that formula's end.
  let above = '';
  for (let line = start - 1; line >= 0 && above.length < MAX_TEX_LENGTH && lineAt(line); line--) {
    above += ` ${lineAt(line)}`;
  }
  const surelyOpens = lineAt(start) === opener && above.split('$$').length % 2 === 1;

  const lines = [lineAt(start)];
  for (let line = start + 1; line < end; line++) {
    const text = lineAt(line);
    const far = state.bMarks[line]! - state.bMarks[start]! > MAX_TEX_LENGTH;
    if (far || text.includes('```') || (!text && !surelyOpens)) return false;
    lines.push(text);
    if (!text.includes(closer) && !text.startsWith(opener)) continue;
    if (!text.endsWith(closer) || text.indexOf(closer) < text.length - 2) return false;
    if (silent) return true;

    const markup = lines.join('\n');
    state.line = line + 1;
    Object.assign(state.push('tex', '', 0), {
      content: markup.slice(2, -2),
      markup,
      meta: { display: true },
      map: [start, state.line],
    });
    return true;
  }
  return false;
}
