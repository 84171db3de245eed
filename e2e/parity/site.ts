// Serves the one page, built on the SDK's hook or on ours, beside a chat route that knows of neither.
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { startRouteServer } from '../../test/route/server.ts';

const path = (name) => fileURLToPath(new URL(name, import.meta.url));
const builds = new Map();

async function bundle(hook, version) {
  const { outputFiles } = await build({
    entryPoints: [path('page/main.jsx'), ...(hook === 'ours' ? [path('page/worker.js')] : [])],
    alias: {
      'the-hook': path(`page/${hook}.js`),
      ...(version === 6 && { ai: 'ai-6', '@ai-sdk/react': 'ai-react-6' }),
    },
    tsconfig: path('../../tsconfig.json'),
    bundle: true,
    format: 'esm',
    target: 'es2023',
    jsx: 'automatic',
    outdir: '/',
    write: false,
  });
  return new Map(outputFiles.map((file) => [file.path, file.contents]));
}

export async function startSite({ hook, version, kind }) {
  const key = `${hook} ${version}`;
  if (!builds.has(key)) builds.set(key, await bundle(hook, version));
  const page = `<!doctype html><meta charset="utf-8"><title>${kind}</title><script type="module" src="/main.js"></script>`;
  function fallback({ url }, response) {
    const script = builds.get(key).get(url);
    response.writeHead(200, { 'content-type': script ? 'text/javascript' : 'text/html' });
    response.end(script ?? page);
  }
  return startRouteServer({ kind, version, fallback, pieceMs: 2, outlivesClient: false });
}
