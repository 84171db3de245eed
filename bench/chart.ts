import { format, NAMES } from './report.ts';

const PANEL = { width: 420, height: 196 };
const BAR = { left: 116, longest: 230, height: 18, step: 26 };
const COLOURS = {
  throughline: '#2563eb',
  floor: '#cbd5e1',
  dexie: '#64748b',
  chunked: '#64748b',
  rxdb: '#64748b',
};

/** An SVG with a panel of bars, each from zero, for every line that is `charted`. */
export function chart(lines) {
  const panels = lines.filter(({ charted }) => charted).map(panel);
  const [width, height] = [2 * PANEL.width, Math.ceil(panels.length / 2) * PANEL.height + 10];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#0f172a">
<title>Throughline beside the floor, Dexie and RxDB</title>
<rect width="100%" height="100%" fill="#fff"/>
${panels.join('\n')}
</svg>
`;
}

function panel({ label, unit, figures, charted }, position) {
  const names = Object.keys(NAMES).filter((name) => name in figures);
  const most = Math.max(...names.map((name) => figures[name]));
  const bars = names.map((name, index) => {
    const y = 60 + index * BAR.step;
    const length = Math.round((BAR.longest * figures[name]) / most);
    return `<text x="${BAR.left - 8}" y="${y + 14}" text-anchor="end">${NAMES[name]}</text>
<rect x="${BAR.left}" y="${y}" width="${length}" height="${BAR.height}" fill="${COLOURS[name]}"/>
<text x="${BAR.left + length + 6}" y="${y + 14}">${format(figures[name], unit)}</text>`;
  });
  const [x, y] = [(position % 2) * PANEL.width, Math.floor(position / 2) * PANEL.height];
  return `<g transform="translate(${x} ${y})">
<text x="20" y="28" font-size="15" font-weight="600">${label}</text>
<text x="20" y="46" fill="#475569">${unit}, ${charted} is better</text>
${bars.join('\n')}
</g>`;
}
