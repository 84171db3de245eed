import react from '@vitejs/plugin-react';

export default {
  plugins: [react()],
  // Vite would otherwise find the worker's imports late, and reload the page on its first run.
  optimizeDeps: { entries: ['index.html', 'sync.worker.js'] },
};
