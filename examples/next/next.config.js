export default {
  serverExternalPackages: ['libsql'],
  // The example lies inside another package, which Next.js would take for its root.
  turbopack: { root: import.meta.dirname },
};
