import { fileURLToPath } from 'node:url';
import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

const path = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

/** The package's own entry points, from source. */
export const alias = [
  { find: /^throughline$/, replacement: path('src/client/index.ts') },
  { find: /^throughline\/react$/, replacement: path('src/client/react/index.ts') },
  { find: /^throughline\/(worker|testing)$/, replacement: path('src/$1/index.ts') },
  { find: /^throughline\/hosts\/(\w+)$/, replacement: path('src/worker/hosts/$1/index.ts') },
];

export default defineConfig({
  root: path('app'),
  plugins: [react()],
  resolve: { alias },
  worker: { format: 'es' },
  build: { outDir: path('dist/app'), emptyOutDir: true },
});
