export const NAMES = {
  throughline: 'Throughline',
  floor: 'floor',
  dexie: 'Dexie',
  chunked: 'Dexie, chunks',
  rxdb: 'RxDB',
};

export function format(figure, unit) {
  if (figure === undefined) return '';
  const digits = unit === 'ms' ? 1 : 0;
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return figure.toLocaleString('en', options);
}

/** The sync layer's lines, and apart from them those of the web client's Markdown. */
export function tables(lines) {
  const groups = [lines.filter(({ ofApp }) => !ofApp), lines.filter(({ ofApp }) => ofApp)];
  return groups
    .filter(({ length }) => length > 0)
    .map(table)
    .join('\n\n');
}

/** A Markdown table, with one row for each target. */
function table(lines) {
  const names = Object.keys(NAMES).filter((name) => lines.some(({ figures }) => name in figures));
  const head = ['measure', ...names.map((name) => NAMES[name]), 'ratio', 'target', 'met'];
  const body = lines.flatMap(({ label, unit, figures, targets = [undefined] }) => {
    const cells = [`${label} (${unit})`, ...names.map((name) => format(figures[name], unit))];
    return targets.map((each, index) => [
      ...cells.map((cell) => (index === 0 ? cell : '')),
      ...(each ? [each.result, each.target, each.met ? 'yes' : 'NO'] : ['', '', '']),
    ]);
  });
  const widths = head.map((_, column) =>
    Math.max(...[head, ...body].map((row) => row[column].length)),
  );
  const isFigure = (column) => column > 0 && column < head.length - 2;
  const rule = widths.map((width, column) => (isFigure(column) ? ':' : '').padStart(width, '-'));
  const pad = (cell, column) => cell[isFigure(column) ? 'padStart' : 'padEnd'](widths[column]);
  return [head, rule, ...body].map((row) => `| ${row.map(pad).join(' | ')} |`).join('\n');
}
