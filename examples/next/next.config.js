export default {
  serverExternalPackages: ['libsql'],
  // The example lies inside another package, which Next.js would take for its root.
  turbopack: { root: import.meta.dirname },
  // Next.js would otherwise write an AGENTS.md, and look for upgrades online at each build.
  agentRules: false,
  experimental: { agentUpgrade: false },
};
