export { connect } from './connect.ts';
export { connectOnce } from './connections.ts';
export { offlineShell } from './shell.ts';
export { ThroughlineError } from '../shared/errors.ts';
export { matcher } from '../shared/words.ts';

export type { ConnectOptions, NewFile, PromptInput, Session, Store, Sync } from './api.ts';
export type { Shell } from './shell.ts';
export type { ErrorCode } from '../shared/errors.ts';
export type {
  Answer,
  FilePart,
  Part,
  PendingPrompt,
  PendingRequest,
  Preview,
  PromptFile,
  PromptPart,
  Row,
  Setting,
  SlashCommand,
} from '../shared/model.ts';
export type {
  Report,
  SearchHit,
  SearchResult,
  SessionListRow,
  SessionListSnapshot,
  SessionSnapshot,
  Status,
  Supports,
} from '../shared/snapshots.ts';
