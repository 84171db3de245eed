export { createHost, type Host } from './host/host.ts';
export type { Authenticate, HostOptions, Limits } from './host/settings.ts';
export type { RowWriter, Runner, RunnerSession, Turn } from './host/agent.ts';
export type { AgentContext, AgentFunction, UIMessage } from './agents/function/index.ts';
export { postgres, type PostgresOptions } from './stores/postgres.ts';
export { SINGLE_USER } from './stores/schema.ts';
export { sqlite } from './stores/sqlite.ts';
export type { HostStore } from './stores/store.ts';
export { ThroughlineError } from '../src/shared/errors.ts';
