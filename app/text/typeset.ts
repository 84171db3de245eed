import katex from 'katex';
import 'katex/dist/katex.min.css';
import { MAX_TEX_LENGTH } from './markdown/tex.ts';

const MAX_DEPTH = 16;
/** With macros of its own, a short formula could grow to any size. */
const DEFINES = /\\([gex]?def|(future)?let|(new|renew|provide)command)(?![a-z])/i;

/** Typesets into `target`, or returns false if it is not TeX that can be shown. */
export function typeset(tex: string, display: boolean, target: HTMLElement): boolean {
  if (tex.length > MAX_TEX_LENGTH || depthOf(tex) > MAX_DEPTH || DEFINES.test(tex)) return false;
  try {
    katex.render(tex, target, { displayMode: display, strict: 'ignore', maxSize: 20 });
  } catch {
    // The caller shows the source, which tells a reader more than the parser's complaint.
    return false;
  }
  // KaTeX sizes a few symbols by an attribute, which the page's policy does not apply.
  for (const svg of target.querySelectorAll<SVGElement>('svg[style]')) {
    svg.style.cssText = svg.getAttribute('style')!;
  }
  return true;
}

function depthOf(tex: string): number {
  let [depth, deepest] = [0, 0];
  for (const [mark] of tex.matchAll(/[{}]|\\(left|right|begin|end)\b/g)) {
    depth = Math.max(0, depth + (/[}]|right|end/.test(mark) ? -1 : 1));
    deepest = Math.max(deepest, depth);
  }
  return deepest;
}
