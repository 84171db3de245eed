export const NAMES = { throughline: 'Throughline', floor: 'floor', dexie: 'Dexie', rxdb: 'RxDB' };

export function format(figure, unit) {
  if (figure === undefined) return '';
  const digits = unit === 'ms' ? 1 : 0;
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return figure.toLocaleString('en', options);
}

/** A Markdown table, with one row for each target. */
export function table(lines) {
  const head = ['measure', ...Object.values(NAMES), 'ratio', 'target', 'met'];
  const body = lines.flatMap(({ label, unit, figures, targets = [undefined] }) => {
    const cells = [
      `${label} (${unit})`,
      ...Object.keys(NAMES).map((name) => format(figures[name], unit)),
    ];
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
