// Markdown as agents write it: GFM, with footnotes and TeX. Raw HTML is text.
import createParser, { type Env, type StateInline, type Token } from 'markdown-it';
import cjkFriendly from 'markdown-it-cjk-friendly';
import footnote from 'markdown-it-footnote';
import { addressLength } from './addresses.ts';
import { table } from './table.ts';
import { texBlock, texInline } from './tex.ts';

/** Marks that nest deeper than this show as they were written. A level of a list counts twice. */
export const MAX_DEPTH = 24;

/** Short table rows are padded with empty cells, so a little text could make a great many. */
const MAX_PADDED_CELLS = 600;

// CommonMark ends no bold between punctuation and a letter, and some scripts put no space there.
const parser = createParser({ linkify: true }).use(cjkFriendly);

// The plugin's token for a note is the only block that does not say which lines it has.
const builtIn = parser.block.ruler.getRules('');
const note = parser
  .use(footnote)
  .block.ruler.getRules('')
  .find((rule) => !builtIn.includes(rule))!;
parser.block.ruler.at(
  'footnote_def',
  (state, start, end, silent) => {
    const first = state.tokens.length;
    if (!note(state, start, end, silent)) return false;
    if (!silent) state.tokens[first]!.map = [start, state.line];
    return true;
  },
  { alt: ['paragraph', 'reference'] },
);

// Notes show where they are written: the plugin would drop those that nothing refers to.
// `^[…]` is more often a regular expression than a note. Definitions stay, as places to cut at.
parser.disable(['footnote_tail', 'footnote_inline', 'strip_references']);

parser.block.ruler.at('table', table, { alt: ['paragraph', 'reference'] });
parser.block.ruler.before('table', 'tex', texBlock, { alt: ['paragraph'] });
parser.inline.ruler.before('escape', 'tex', texInline);
parser.inline.ruler.before('html_inline', 'br', tokenFor('break_tag', /<br ?\/?>/iy));
// An address in an attribute of raw HTML is text, like the rest of it.
parser.inline.ruler.before('html_inline', 'attribute', tokenFor('text_special', /=["']https?:/iy));

// Past its own limit on nesting, the parser would drop the text.
const paragraph = builtIn.at(-1)!;
parser.block.ruler.before(
  'tex',
  'too_deep',
  (state, ...rest) => state.level >= MAX_DEPTH && paragraph(state, ...rest),
);

// `[Error]: failed` has the form of a link's definition, which would not show.
parser.block.ruler.before('reference', 'no_reference', (state, start, ...rest) => {
  const line = state.src.slice(state.bMarks[start], state.eMarks[start]);
  return /^\s*\[[^\]]+\]: *[^\s:/.#]+\.?\s*$/.test(line) && paragraph(state, start, ...rest);
});

// An address reads as it was written, and the view decides what may be a link. Only `a@b+c.d` is
// refused here, which the parser takes for a mail address.
parser.normalizeLinkText = (text) => text;
parser.validateLink = (url) => !/^mailto:[^@]*@[^?]*\+/.test(url);

for (const scheme of ['http:', 'https:']) {
  parser.linkify.add(scheme, {
    validate(text, start) {
      const length = text.startsWith('//', start) ? addressLength(text, start + 2) : 0;
      return length && length + 2;
    },
  });
}
// Of addresses with no scheme, only these are links: `main.py` and `README.md` are domains too.
parser.linkify.add('//', null).add('www.', {
  validate: addressLength,
  normalize: (match) => void (match.url = `http://${match.url}`),
});

function tokenFor(type: string, pattern: RegExp) {
  return (state: StateInline, silent: boolean): boolean => {
    pattern.lastIndex = state.pos;
    const [text] = pattern.exec(state.src) ?? [];
    if (!text || state.pos + text.length > state.posMax) return false;
    if (!silent) state.push(type, '', 0).content = text;
    state.pos += text.length;
    return true;
  };
}

/** What a label stands for: a link's target, or the bare fact that a footnote exists. */
export type Definition = { readonly href: string; readonly title: string } | number;
export type Definitions = ReadonlyMap<string, Definition>;

export interface Parsed {
  readonly tokens: readonly Token[];
  /** The labels that this text is the first to define. */
  readonly defines: Definitions;
  /** The labels that it looked up, with what it found. */
  readonly uses: ReadonlyMap<string, Definition | undefined>;
}

/** Parses a stretch of a reply, given the labels that the rest of the reply defines. */
export function parse(source: string, known: Definitions): Parsed {
  const defines = new Map<string, Definition>();
  const uses = new Map<string, Definition | undefined>();

  const labels = (prefix: string): Env['references'] =>
    new Proxy(
      {},
      {
        get(_, label: string) {
          const found = known.get(prefix + label) ?? defines.get(prefix + label);
          uses.set(prefix + label, found);
          return found;
        },
        set(_, label: string, definition: Definition) {
          // The plugin sets a note again, to its number in this stretch alone.
          if (known.has(prefix + label) || defines.has(prefix + label)) return true;
          defines.set(prefix + label, definition);
          uses.delete(prefix + label);
          return true;
        },
      },
    );

  const tokens = parser.parse(source, {
    references: labels('link '),
    footnotes: { refs: labels('note ') },
    tableCellBudget: MAX_PADDED_CELLS,
  });
  return { tokens, defines, uses };
}

/** The blocks alone, with their inline text unparsed. */
export function parseBlocks(source: string): Token[] {
  const tokens: Token[] = [];
  const env = { tableCellBudget: MAX_PADDED_CELLS };
  parser.block.parse(source.replace(/\r\n?/g, '\n'), parser, env, tokens);
  return tokens;
}

const TAG_WEIGHT = 4;

/** Roughly how much work it is to show these blocks. Eight characters of prose weigh 1. */
export function weigh(tokens: readonly Token[]): number {
  let weight = 0;
  for (const { type, nesting, level, content } of tokens) {
    const times = (marks: RegExp): number => content.match(marks)?.length ?? 0;
    if (type === 'fence' || type === 'code_block') {
      weight += 25 * TAG_WEIGHT;
    } else if (type === 'inline' || type === 'tex') {
      weight += content.length / 8 + (TAG_WEIGHT / 2) * times(/[\n*_~`[<@]/g);
      // A note's mark is a button, which costs more than a link.
      weight += 3 * TAG_WEIGHT * times(/\[\^/g);
      const hasTex = type === 'tex' || /\$|\\[([]/.test(content);
      if (hasTex) weight += 4 * TAG_WEIGHT * times(/[$\\^]/g);
    } else if (type === 'footnote_reference_open') {
      weight += 4 * TAG_WEIGHT;
    } else if (nesting >= 0) {
      // The deeper a tag lies, the longer it takes to style and to paint.
      weight += TAG_WEIGHT + Math.floor(level / 4) * 2;
    }
  }
  return weight;
}
