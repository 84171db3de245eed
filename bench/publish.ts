// Renews the figures in the docs. Everything else there is written so that it stays true.
import { execFileSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { chart } from './chart.ts';
import { tables } from './report.ts';

const PAGE = new URL('../docs/performance.md', import.meta.url);
const CHART = new URL('../docs/performance.svg', import.meta.url);

/** Replaces what the page has between `<!-- name -->` and `<!-- end of name -->`. */
export async function fill(name, text) {
  const page = await readFile(PAGE, 'utf8');
  const marked = new RegExp(`(<!-- ${name} -->\n)[^]*(<!-- end of ${name} -->)`);
  if (!marked.test(page)) throw new Error(`docs/performance.md has lost its ${name} markers.`);
  await writeFile(
    PAGE,
    page.replace(marked, (_, start, end) => `${start}\n${text}\n\n${end}`),
  );
  execFileSync('npx', ['oxfmt', fileURLToPath(PAGE)]);
}

export async function publish(lines, summary) {
  await fill('figures', `${summary}\n\n${tables(lines)}`);
  await writeFile(CHART, chart(lines));
}
