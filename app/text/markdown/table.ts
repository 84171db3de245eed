// GFM splits a row at every bar, even one in code, and drops the cells that its head has no column for.
import createParser, { type StateBlock } from 'markdown-it';

const gfmTable = createParser('zero').enable('table').block.ruler.getRules('')[0]!;

const BAR = /(?<!\\)\|/g;
const CODE_OR_FORMULA = /``.+?``|`[^`]+`|\$[^$\s][^$]*(?<!\s)\$/g;

const cellsOf = (row: string): string[] => row.replace(/^\||(?<!\\)\|$/g, '').split(BAR);

/** In a row of too many cells, bars in code split nothing, and the last cell takes what is left. */
export function table(state: StateBlock, start: number, end: number, silent: boolean): boolean {
  const first = state.tokens.length;
  if (!gfmTable(state, start, end, silent)) return false;

  const tokens = state.tokens.slice(first);
  const columns = tokens.filter(({ type }) => type === 'th_open').length;
  const inlines = tokens.filter(({ type }) => type === 'inline');
  for (let row = 1; row * columns < inlines.length; row++) {
    const line = start + 1 + row;
    const text = state.src.slice(state.bMarks[line], state.eMarks[line]).trim();
    if (cellsOf(text).length <= columns) continue;
    const cells = cellsOf(text.replace(CODE_OR_FORMULA, (span) => span.replace(BAR, '\\|')));
    cells.push(cells.splice(columns - 1).join('|'));
    for (let column = 0; column < columns; column++) {
      inlines[row * columns + column]!.content = cells[column]?.trim().replaceAll('\\|', '|') ?? '';
    }
  }
  return true;
}
