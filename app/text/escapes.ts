// oxlint-disable no-control-regex -- a terminal's codes are control characters

/** Titles and links, cursor moves and the like, and the bell. Colour codes end in `m`, and stay. */
const NOT_COLOUR =
  /\x1b(?:\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\[(?![\d;]*m)[0-?]*[ -/]*(?:[@-~]|$)|(?!\[)[ -/]*[0-~]?)|\x07/g;
const COLOUR = /\x1b\[[\d;]*m/g;

/** The text that a terminal would end up showing, with its colour codes and no others. */
export function settle(output: string): string {
  const text = output.replace(NOT_COLOUR, '');
  return text.includes('\r') ? text.split('\n').map(lastDrawn).join('\n') : text;
}

/** A progress bar draws its line again after each carriage return. */
function lastDrawn(line: string): string {
  return line.split('\r').findLast((drawn) => withoutColours(drawn) !== '') ?? '';
}

export const withoutColours = (text: string): string => text.replace(COLOUR, '');

/** The codes that still hold at the end of `text`. */
export function coloursAfter(text: string): string {
  const codes = text.match(COLOUR) ?? [];
  return codes.slice(codes.findLastIndex((code) => /\[0*m/.test(code)) + 1).join('');
}
