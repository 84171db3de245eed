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

/** Runs an agent's turns. `functionRunner` makes one of a function, and agents/acp of a program. */
export interface Runner {
  /** Whether prompts may have file parts, whose bytes `session.file` reads. */
  readonly takesFiles?: boolean;
  /** Whether prompts may have `data`, data parts, files that are only a link, or no parts. */
  readonly takesMessages?: boolean;
  /**
   * Whether it forgets what leaves the transcript, as an agent does whose only memory is `history`.
   * A prompt may then replace an earlier one. The Host drops the rows before the turn starts.
   */
  readonly replaces?: boolean;
  /**
   * Answers one prompt, and resolves when the turn is over or waits for its user. A session has one
   * turn at a time. What it throws is logged, and shown only if it is a `ThroughlineError`.
   */
  run(turn: Turn): Promise<RunResult | void>;
  /**
   * Writes an answer into the row that a waiting turn asked about. It is called inside the
   * transaction that takes the answer, on any node, so it must have no effects.
   */
  withAnswer?(row: HostRow, answered: Answered): Pick<HostRow, 'parts' | 'data'>;
  /**
   * Gets ready to run a turn, without acting on its prompt. If the server dies before this resolves,
   * the prompt still runs afterwards. What it throws ends the turn, as with `run`.
   */
  ready?(turn: Turn): Promise<void>;
  /** Answers a client's `sync.call(method, { sessionId, … })`. */
  call?(session: RunnerSession, method: string, params: JsonObject): Promise<Json | undefined>;
  /**
   * The session with this `key` was deleted, so whatever is held for it can go. Only the node that
   * deleted it is given what it had remembered.
   */
  forget?(key: string, memory?: Json): void;
  close?(): Promise<void>;
}

export interface Turn {
  readonly session: RunnerSession;
  /** Its row is in the transcript already. */
  readonly prompt: Prompt;
  /** Aborts on a stop, a deletion, a shutdown, or when this node may no longer write. */
  readonly signal: AbortSignal;
  /** Set when the turn goes on after a wait: all that it asked, in order, with the answers. */
  readonly answers?: readonly Answered[];
}

export interface RunResult {
  /**
   * The turn is stored as waiting, and holds nothing. Once all are answered, `run` is called again
   * for the same prompt, at most once, on any node. A stop or a new prompt ends the wait instead.
   * Tool calls that are open in these rows, or in ended ones, stay open until the turn ends.
   */
  readonly waitsFor?: readonly {
    readonly rowId: string;
    readonly request: Unnamed<PendingRequest>;
  }[];
  /** The turn has failed, and the agent has said so in the transcript. */
  readonly failed?: boolean;
}

export interface Answered {
  readonly rowId: string;
  readonly request: PendingRequest;
  readonly answer: Answer;
}

/** `interrupted`: by a shutdown, a crash or a store that failed. */
export type TurnOutcome = 'finished' | 'failed' | 'stopped' | 'interrupted';

/** As much of a transcript as a turn may hold in memory. */
export interface History {
  /** The newest whole turns that fit, oldest first. They are the caller's own, to keep or change. */
  readonly rows: HostRow[];
  /** Whether earlier rows were left out. */
  readonly truncated: boolean;
  /** How many bytes of their files may be read into memory. The newest prompt's always fit. */
  readonly fileBytes: number;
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
  /** Throws `limit` if the newest turn alone does not fit. */
  history(): Promise<History>;
  /** The `rows` of `history`. */
  rows(): Promise<readonly HostRow[]>;
  /** The bytes of a file that came with one of this session's prompts: a part with a `ref`. */
  file(part: FilePart): Promise<Uint8Array>;
  /** Appends a row, which streams until it is ended. Writes are committed in groups, in order. */
  addRow(row: Pick<HostRow, 'role' | 'parts' | 'data'>): RowWriter;
  /** Goes on writing a row of `history`, which stays ended. Take one writer for each row. */
  editRow(row: HostRow): RowWriter;
  /** Resolves when the store has caught up enough to take more. Await it between pieces. */
  room(): Promise<void>;
  /** Tells the session's followers a value, after what was written before it. It is not stored. */
  tell(value: Json): void;
  /** Shows a request on every device. Resolves undefined if `signal` aborts before an answer. */
  ask(request: Unnamed<PendingRequest>, signal: AbortSignal): Promise<Answer | undefined>;
  /** Gives an error to the Host's `onError`, and lets the turn go on. */
  report(error: unknown): void;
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
