// Renews the figures in the docs. Everything else there is written so that it stays true.
import { execFileSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { chart } from './chart.ts';
import { tables } from './report.ts';

const PAGE = new URL('../docs/performance.md', import.meta.url);
const CHART = new URL('../docs/performance.svg', import.meta.url);
const FIGURES = /(<!-- figures -->\n)[^]*(<!-- end of figures -->)/;

export async function publish(lines, summary) {
  const page = await readFile(PAGE, 'utf8');
  if (!FIGURES.test(page)) throw new Error('docs/performance.md has lost its figures markers.');
  const figures = `\n${summary}\n\n${tables(lines)}\n\n`;
  await writeFile(
    PAGE,
    page.replace(FIGURES, (_, start, end) => start + figures + end),
  );
  await writeFile(CHART, chart(lines));
  execFileSync('npx', ['oxfmt', fileURLToPath(PAGE)]);
}
