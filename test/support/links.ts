import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import MarkdownIt from 'markdown-it';
import manifest from '../../package.json' with { type: 'json' };

const markdown = new MarkdownIt({ html: true });
/** npm adds the README to what `files` names. */
const SHIPPED = new Set(['README.md', ...manifest.files]);

/** The links of the package's pages in `root` that lead out of the package, or to nothing. */
export function deadLinks(root) {
  const docs = readdirSync(join(root, 'docs')).map((name) => `docs/${name}`);
  const pages = [...SHIPPED, ...docs, 'examples/README.md'].filter((path) => path.endsWith('.md'));
  return pages.flatMap((page) =>
    linksOf(join(root, page))
      .filter((link) => !isAlive(root, join(root, page), link))
      .map((link) => `${page}: ${link}`),
  );
}

function isAlive(root, page, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  if (!SHIPPED.has(relative(root, target).split('/')[0]) || !existsSync(target)) return false;
  return !anchor || anchorsOf(target).includes(anchor);
}

function linksOf(page) {
  const html = markdown.render(readFileSync(page, 'utf8'));
  const links = Array.from(html.matchAll(/<(?:a href|img src)="(.*?)"/g), ([, link]) => link);
  return links.filter((link) => !URL.canParse(link));
}

/** As GitHub makes them from headings. */
function anchorsOf(page) {
  const tokens = markdown.parse(readFileSync(page, 'utf8'), {});
  return tokens
    .filter((_, index) => tokens[index - 1]?.type === 'heading_open')
    .map(({ content }) =>
      content
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
}
