export { createHost, type Host } from './host/host.ts';
export type { MessagePage } from './host/data/messages.ts';
export type { SessionPage } from './host/data/sessions.ts';
export type { Authenticate, HostOptions, Limits, TurnEnd } from './host/settings.ts';
export type {
  Answered,
  History,
  RowWriter,
  RunResult,
  Runner,
  RunnerSession,
  Turn,
} from './host/agent.ts';
export type { AgentContext, AgentFunction, UIMessage } from './agents/function/index.ts';
export { postgres, type PostgresOptions } from './stores/postgres.ts';
export { SINGLE_USER } from './stores/schema.ts';
export { sqlite } from './stores/sqlite.ts';
export type { HostStore } from './stores/store.ts';
export { ThroughlineError } from '../src/shared/errors.ts';
