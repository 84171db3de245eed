import type { ErrorInfo } from './errors.ts';

export type Json = null | boolean | number | string | readonly Json[] | JsonObject;
export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

/** A string union that later releases may widen: keep a default branch. */
export type Open<Known extends string> = Known | (string & Record<never, never>);

/** A part that only one Host knows. It also keeps the unions of parts open-ended. */
export interface CustomPart extends JsonObject {
  readonly type: `x-${string}`;
}

export interface TextPart {
  readonly type: 'text';
  readonly text: string;
}

/** What a tool call does or did, in a form that a person can check. */
export type Preview =
  /** A file's text before and after. A new file has no `oldText`. */
  | {
      readonly type: 'diff';
      readonly path: string;
      readonly oldText?: string;
      readonly newText: string;
    }
  /** A unified diff, from a Host that gives neither whole text. */
  | { readonly type: 'patch'; readonly path?: string; readonly patch: string }
  | { readonly type: 'command'; readonly command: string; readonly cwd?: string }
  /** Prose, such as a plan. */
  | { readonly type: 'text'; readonly text: string }
  | CustomPart;

export interface ToolPart {
  readonly type: 'tool';
  /** The agent's id for this call. */
  readonly id?: string;
  readonly name: string;
  readonly state: Open<'pending' | 'running' | 'done' | 'failed' | 'denied' | 'stopped'>;
  readonly title?: string;
  readonly input?: Json;
  readonly output?: string;
  /** What the tool returned, where that is more than text. */
  readonly result?: Json;
  readonly previews?: readonly Preview[];
}

export interface FilePart {
  readonly type: 'file';
  /** For a file that came with a prompt: the id that the tab gave it. */
  readonly id?: string;
  readonly name?: string;
  readonly mediaType?: string;
  /** In bytes. */
  readonly size?: number;
  /** Set if the Host has the bytes: what its adapter needs to fetch them. Read them with `file`. */
  readonly ref?: Json;
  /** Where the agent says that it is: a `data:` URL, a link or a path. Treat it as untrusted. */
  readonly url?: string;
}

export interface PlanPart {
  readonly type: 'plan';
  readonly entries: readonly {
    readonly text: string;
    readonly state: Open<'pending' | 'running' | 'done'>;
  }[];
}

/** A value for the app's own use. */
export interface DataPart {
  readonly type: 'data';
  readonly name: string;
  readonly id?: string;
  readonly data: Json;
}

export type Part =
  | TextPart
  | ToolPart
  | FilePart
  | PlanPart
  | { readonly type: 'reasoning'; readonly text: string }
  /** A page or a document that the agent cites or links to. */
  | { readonly type: 'source'; readonly url?: string; readonly title?: string }
  | DataPart
  /** Something the Host says about the session, such as an agent's crash. */
  | {
      readonly type: 'notice';
      readonly level: Open<'info' | 'warning' | 'error'>;
      readonly text: string;
    }
  /** Stands for content that could not be shown, so that it leaves no hole. */
  | {
      readonly type: 'placeholder';
      readonly reason: Open<'malformed' | 'unknown' | 'oversized'>;
      readonly text: string;
    }
  | CustomPart;

/** A file of a prompt. Its bytes travel apart. */
export interface PromptFile extends FilePart {
  readonly id: string;
  readonly name: string;
  readonly mediaType: string;
  readonly size: number;
}

/** A file that lies elsewhere, so that a prompt carries only its link. */
export interface LinkedFile extends FilePart {
  readonly id?: undefined;
  readonly url: string;
}

/** Linked files and data parts go only to a Host that `takesMessages`. */
export type PromptPart = TextPart | PromptFile | LinkedFile | DataPart | CustomPart;

/** One transcript entry, as an adapter reports it. */
export interface HostRow {
  /** Never reused for another row of the session, even after a crash of the Host. */
  readonly id: string;
  /** Not empty, unique in the session, sorts with `<` in the Host's order, and never changes. */
  readonly key: string;
  /** Of two versions of a row the higher wins, so it may never go back, even after a crash. */
  readonly version?: number | string;
  readonly role: Open<'user' | 'agent' | 'system'>;
  readonly parts: readonly Part[];
  /** Epoch milliseconds on the Host's clock. For display: `key` gives the order. */
  readonly time: number;
  readonly streaming?: boolean;
  /** Set when another session wrote this row. */
  readonly sender?: { readonly sessionId?: string; readonly name: string };
  /** Set on the one row that shows a prompt: the id that the prompt was sent with. */
  readonly promptId?: string;
  readonly data?: Json;
}

export interface Row extends HostRow {
  /** Shared with the pending prompt that this row replaces. */
  readonly renderKey: string;
}

export interface Prompt {
  /** The caller's own, or a UUID that the tab minted. */
  readonly id: string;
  readonly parts: readonly PromptPart[];
  /** Host-specific, such as a model's name. */
  readonly options?: JsonObject;
  readonly replaces?: Replacement;
  /**
   * What `parts` have no place for, such as the metadata of an AI SDK message. The engine only
   * carries it, and only to a Host that `takesMessages`.
   */
  readonly data?: JsonObject;
}

/** The Host drops an earlier prompt and all that follows it, and runs this one in its place. */
export interface Replacement {
  /** The row of the earlier prompt. */
  readonly rowId: string;
  /** The key of the newest row that the user had seen. If any lies above, the Host refuses. */
  readonly seen: string;
}

export interface PendingPrompt extends Prompt {
  readonly renderKey: string;
  readonly state: Open<
    'waiting' | 'held' | 'sending' | 'accepted' | 'queued' | 'uncertain' | 'rejected' | 'lost'
  >;
  /** False when it could not be written to disk, and lives in memory only. */
  readonly saved: boolean;
  /** While its files are being uploaded: how many bytes have gone, of how many. */
  readonly uploaded?: { readonly bytes: number; readonly total: number };
  /** Why it needs the user or, if it is `waiting`, why the Host will not take it yet. */
  readonly error?: ErrorInfo;
}

export interface Question {
  readonly id: string;
  readonly text: string;
  readonly options: readonly { readonly label: string; readonly description?: string }[];
  readonly multiple?: boolean;
  /** Whether an answer outside `options` is taken. */
  readonly freeText?: boolean;
}

/** Something that the agent waits for the user to answer. */
export type PendingRequest =
  | {
      readonly type: 'permission';
      readonly id: string;
      readonly title: string;
      /** With `data: { defer: true }` an answer is only recorded, and the next prompt carries it. */
      readonly deferrable?: boolean;
      /** The `id` of the tool part that it is about. */
      readonly toolId?: string;
      /** The call's input as plain text, for a reader that knows no `previews`. */
      readonly detail?: string;
      /** What will happen if it is allowed. */
      readonly previews?: readonly Preview[];
      readonly options: readonly {
        readonly id: string;
        readonly label: string;
        readonly allows: boolean;
        /** Whether the choice also holds for later calls. Absent if the Host does not say. */
        readonly lasting?: boolean;
      }[];
    }
  | { readonly type: 'question'; readonly id: string; readonly questions: readonly Question[] }
  /** A call of a tool that runs in the page. `toolId` is the `id` of its tool part. */
  | {
      readonly type: 'tool';
      readonly id: string;
      readonly toolId: string;
      /** As for a permission. */
      readonly deferrable?: boolean;
      readonly name: string;
      readonly input?: Json;
    }
  | (CustomPart & { readonly id: string });

/** How a turn goes on after an answer. A Host that has no use for these ignores them. */
interface Continuation {
  /** Stand in for the prompt's `options` from here on. */
  readonly options?: JsonObject;
  /** Host-specific, as a prompt's `data` is. */
  readonly data?: JsonObject;
}

export type Answer =
  /** `reason` reaches an agent that can be told why. */
  | ({
      readonly type: 'permission';
      readonly optionId: string;
      readonly reason?: string;
    } & Continuation)
  /** What a tool returned, or with `error`, why it failed. */
  | ({ readonly type: 'tool'; readonly result?: Json; readonly error?: string } & Continuation)
  /** The chosen labels, or free text, by question id. */
  | { readonly type: 'question'; readonly answers: Readonly<Record<string, readonly string[]>> }
  | CustomPart;

/** What a user knew of a session when they deleted it. */
export interface KnownState {
  /** The `updatedAt` of the newest summary that they had. */
  readonly updatedAt: number;
  /** The prompts that they had sent or seen, which that summary may not reflect yet. */
  readonly promptIds: readonly string[];
}

export interface CreateOptions {
  readonly title?: string;
  /** Host-specific, such as a working directory. */
  readonly options?: JsonObject;
}

/** One entry of a session's `settings` projection: something to choose, such as a mode or a model. */
export interface Setting {
  readonly id: string;
  readonly name: string;
  readonly category?: Open<'mode' | 'model'>;
  readonly value: string;
  readonly options: readonly {
    readonly value: string;
    readonly name: string;
    readonly description?: string;
    /** With this choice the agent acts without asking first. */
    readonly unattended?: boolean;
  }[];
}

/** One entry of a session's `commands` projection. A prompt runs it by starting with `/name`. */
export interface SlashCommand {
  readonly name: string;
  readonly description?: string;
  /** What to type after the name. */
  readonly hint?: string;
}
