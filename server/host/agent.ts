// What the Host and an agent say to each other. An agent function and an ACP process are both
// wrapped as a `Runner`, so the Host has one way to run a turn.

import type {
  Answer,
  FilePart,
  HostRow,
  Json,
  JsonObject,
  Part,
  PendingRequest,
  Prompt,
} from '../../src/shared/model.ts';

export interface Runner {
  /** Whether prompts may have file parts, whose bytes `session.file` reads. */
  readonly takesFiles?: boolean;
  /**
   * Whether it forgets what leaves the transcript, as an agent does whose only memory is `rows`.
   * A prompt may then replace an earlier one. The Host drops the rows before the turn starts.
   */
  readonly replaces?: boolean;
  /**
   * Answers one prompt, and resolves when the turn is over. A session has one turn at a time. What
   * it throws is logged, and shown to the user only if it is a `ThroughlineError`.
   */
  run(turn: Turn): Promise<void>;
  /**
   * Gets ready to run a turn, without acting on its prompt. If the server dies before this resolves,
   * the prompt still runs afterwards. What it throws ends the turn, as with `run`.
   */
  ready?(turn: Turn): Promise<void>;
  /** Answers a client's `sync.call(method, { sessionId, … })`. */
  call?(session: RunnerSession, method: string, params: JsonObject): Promise<Json | undefined>;
  /** The session with this `key` was deleted, so whatever is held for it can go. */
  forget?(key: string): void;
  close?(): Promise<void>;
}

export interface Turn {
  readonly session: RunnerSession;
  /** Its row is in the transcript already. */
  readonly prompt: Prompt;
  /** Aborts on a stop, a deletion, a shutdown, or when this node may no longer write. */
  readonly signal: AbortSignal;
}

/** One session, as its agent sees it. The newest one can be kept, to speak or ask between turns. */
export interface RunnerSession {
  /** Two users can each have a session of this id. */
  readonly id: string;
  /** Unique among all users' sessions, so whatever is held for a session goes under this. */
  readonly key: string;
  readonly user: string;
  /** As given to `create`. */
  readonly options: JsonObject | undefined;
  /** What `remember` last stored, such as the agent's own id for the session. */
  readonly memory: Json | undefined;
  /** Resolves once it is committed. */
  remember(memory: Json): Promise<void>;
  /** The whole transcript, oldest first. */
  rows(): Promise<readonly HostRow[]>;
  /** The bytes of a file that came with one of this session's prompts: a part with a `ref`. */
  file(part: FilePart): Promise<Uint8Array>;
  /** Appends a row, which streams until it is ended. Writes are committed in groups, in order. */
  addRow(row: Pick<HostRow, 'role' | 'parts' | 'data'>): RowWriter;
  /** Shows a request on every device. Resolves undefined if `signal` aborts before an answer. */
  ask(request: Unnamed<PendingRequest>, signal: AbortSignal): Promise<Answer | undefined>;
  setTitle(title: string): void;
  /** Sets a value that clients find in the session's `projections`. */
  project(name: string, value: Json): void;
}

/**
 * The Host ends the rows that are still streaming when a turn ends, and marks their unfinished tool
 * calls as stopped. An ended row can still be changed, as when a background job reports back.
 */
export interface RowWriter {
  readonly id: string;
  /** Adds to a part's `text`, or to a tool's `output`, at a cost that follows the addition. */
  append(index: number, text: string): void;
  /** Replaces a part, or adds one at the end. Whatever has only grown is sent as its growth. */
  setPart(index: number, part: Part): void;
  setData(data: Json): void;
  end(): void;
  /** Takes the row out of the transcript. */
  remove(): void;
}

type Unnamed<Request> = Request extends unknown ? Omit<Request, 'id'> : never;
