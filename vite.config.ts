import { fileURLToPath } from 'node:url';
import react from '@vitejs/plugin-react';
import { defineConfig, type Plugin } from 'vite';
import { VitePWA } from 'vite-plugin-pwa';

const path = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

/** The package's own entry points, from source. */
export const alias = [
  { find: /^throughline$/, replacement: path('src/client/index.ts') },
  { find: /^throughline\/(react|ai-sdk)$/, replacement: path('src/client/$1/index.ts') },
  { find: /^throughline\/(worker|testing)$/, replacement: path('src/$1/index.ts') },
  { find: /^throughline\/service-worker$/, replacement: path('src/worker/service-worker.ts') },
  { find: /^throughline\/chat$/, replacement: path('src/client/ai-sdk/vanilla.ts') },
  { find: /^throughline\/server$/, replacement: path('server/index.ts') },
  { find: /^throughline\/hosts\/([\w-]+)$/, replacement: path('src/worker/hosts/$1/index.ts') },
];

/** In the page too, so that it holds behind any server. Vite's dev server needs inline scripts. */
const contentSecurityPolicy: Plugin = {
  name: 'content-security-policy',
  apply: 'build',
  transformIndexHtml: () => [
    {
      tag: 'meta',
      attrs: {
        'http-equiv': 'Content-Security-Policy',
        content:
          "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'none'",
      },
    },
  ],
};

export default defineConfig({
  root: path('app'),
  base: './',
  plugins: [
    react(),
    contentSecurityPolicy,
    VitePWA({
      strategies: 'injectManifest',
      srcDir: '.',
      filename: 'sw.ts',
      injectRegister: false,
      manifest: false,
      injectManifest: {
        globPatterns: ['**/*.{html,js,css,svg,png,webmanifest,woff2}'],
        rollupFormat: 'iife',
      },
    }),
  ],
  resolve: { alias },
  worker: { format: 'es' },
  build: { outDir: path('dist/app'), emptyOutDir: true, assetsInlineLimit: 0 },
});
