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

export interface ToolPart {
  readonly type: 'tool';
  readonly name: string;
  readonly state: Open<'pending' | 'running' | 'done' | 'failed'>;
  readonly title?: string;
  readonly input?: Json;
  readonly output?: string;
}

export type Part =
  | TextPart
  | ToolPart
  | { readonly type: 'reasoning'; readonly text: string }
  /** Something the Host says about the session, such as an agent's crash. */
  | { readonly type: 'notice'; readonly level: Open<'info' | 'error'>; readonly text: string }
  /** Stands for content that could not be shown, so that it leaves no hole. */
  | {
      readonly type: 'placeholder';
      readonly reason: Open<'malformed' | 'unknown' | 'oversized'>;
      readonly text: string;
    }
  | CustomPart;

export type PromptPart = TextPart | CustomPart;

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
  /** A UUID, minted by the tab. */
  readonly id: string;
  readonly parts: readonly PromptPart[];
  /** Host-specific, such as a model's name. */
  readonly options?: JsonObject;
}

export interface PendingPrompt extends Prompt {
  readonly renderKey: string;
  readonly state: Open<
    'waiting' | 'sending' | 'accepted' | 'queued' | 'uncertain' | 'rejected' | 'lost'
  >;
  /** False when it could not be written to disk, and lives in memory only. */
  readonly saved: boolean;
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
      readonly detail?: string;
      readonly options: readonly {
        readonly id: string;
        readonly label: string;
        readonly allows: boolean;
      }[];
    }
  | { readonly type: 'question'; readonly id: string; readonly questions: readonly Question[] }
  | (CustomPart & { readonly id: string });

export type Answer =
  | { readonly type: 'permission'; readonly optionId: string }
  /** The chosen labels, or free text, by question id. */
  | { readonly type: 'question'; readonly answers: Readonly<Record<string, readonly string[]>> }
  | CustomPart;

export interface CreateOptions {
  readonly title?: string;
  /** Host-specific, such as a working directory. */
  readonly options?: JsonObject;
}
