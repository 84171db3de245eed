import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'vite';
import { alias } from '../../vite.config.ts';

export const ADAPTERS = ['embedded', 'chat-route', 'kandev', 'deepseek', 'opencode'];

const ENTRY = 'virtual:entry';

/** A production build of one module, which is given as source. */
export async function bundle(source, options = { write: false }) {
  const { output } = await build({
    configFile: false,
    logLevel: 'error',
    root: fileURLToPath(new URL('..', import.meta.url)),
    resolve: { alias },
    worker: { format: 'es' },
    plugins: [
      {
        name: 'entry',
        resolveId: (id) => (id === ENTRY ? id : undefined),
        load: (id) => (id === ENTRY ? source : undefined),
      },
    ],
    build: {
      modulePreload: false,
      rolldownOptions: { input: { entry: ENTRY }, preserveEntrySignatures: 'strict' },
      ...options,
    },
  });
  return output;
}

/** What loads at once, minified and gzipped. Chunks that are imported on demand are left out. */
async function gzippedBytes(source) {
  const chunks = await bundle(source);
  const entry = chunks.find(({ isEntry }) => isEntry);
  return chunks
    .filter((chunk) => chunk === entry || entry.imports.includes(chunk.fileName))
    .reduce((sum, { code }) => sum + gzipSync(code).length, 0);
}

export const tabBytes = () => gzippedBytes(`export * from 'throughline';`);

export const workerBytes = (adapter) =>
  gzippedBytes(`
    import { startWorker } from 'throughline/worker';
    import { ${adapter.replace('-r', 'R')} as adapter } from 'throughline/hosts/${adapter}';
    startWorker({ host: ({ params, credentials }) => adapter({ url: params.url, credentials }) });
  `);
