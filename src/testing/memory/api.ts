import type { Sync } from '../../client/api.ts';
import type { Answer, HostRow, Json, PendingRequest, Prompt } from '../../shared/model.ts';
import type { Adapter } from '../../worker/connection/contract.ts';

/** Answers one prompt. The pieces that it yields stream into one row; a throw becomes a notice. */
export type MemoryAgent = (turn: {
  readonly sessionId: string;
  readonly prompt: Prompt;
  /** The prompt's text parts, joined. */
  readonly text: string;
  /** Aborts when the user stops the turn. */
  readonly signal: AbortSignal;
  readonly ask: (request: PendingRequest) => Promise<Answer>;
  /** Tells the tabs that show the session a value that is not stored. */
  readonly tell: (value: Json) => void;
}) => Iterable<string> | AsyncIterable<string>;

export interface MemoryHostOptions {
  /** The default replies `You said: <text>`. */
  readonly agent?: MemoryAgent;
}

/** A string stands for one text part. A new row's role is `agent` unless given. */
export type RowContent = string | Partial<Omit<HostRow, 'id' | 'key' | 'version'>>;

/** The controls act on the Host itself, so they also work while it is offline. */
export interface MemoryHost {
  readonly adapter: Adapter;
  /** A tab on the real engine, with no worker or IndexedDB. Close it when done. */
  connect(): Sync;
  /** Adds a session, and returns its id. */
  create(options?: { readonly id?: string; readonly title?: string }): string;
  delete(sessionId: string): void;
  rows(sessionId: string): readonly HostRow[];
  append(sessionId: string, content: RowContent): HostRow;
  edit(sessionId: string, rowId: string, content: RowContent): HostRow;
  remove(sessionId: string, rowId: string): void;
  /** Resolves the first answer that a client gives. */
  ask(sessionId: string, request: PendingRequest): Promise<Answer>;
  /** Tells the tabs that show the session a value that is not stored. */
  tell(sessionId: string, value: Json): void;
  /** Going offline ends every connection, and refuses new ones. Turns go on. */
  setOnline(online: boolean): void;
}
