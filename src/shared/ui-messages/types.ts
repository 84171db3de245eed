// The AI SDK's UI messages, as far as versions 6 and 7 agree. They are spelled out here so that
// this package's types can be used without `ai`, and still be passed to it without a cast.

import type { Json, JsonObject } from '../model.ts';

export interface UIMessage {
  id: string;
  role: 'system' | 'user' | 'assistant';
  metadata?: unknown;
  parts: UIPart[];
}

export type UIPart =
  | { type: 'text'; text: string; state?: 'streaming' | 'done' }
  | { type: 'reasoning'; text: string; state?: 'streaming' | 'done' }
  | { type: 'file'; mediaType: string; url: string; filename?: string }
  | { type: 'source-url'; sourceId: string; url: string; title?: string }
  | { type: 'source-document'; sourceId: string; mediaType: string; title: string }
  | { type: `data-${string}`; id?: string; data: unknown }
  | { type: 'step-start' }
  | UIToolPart;

export type UIToolPart = ({ type: `tool-${string}` } | { type: 'dynamic-tool'; toolName: string }) &
  ({ toolCallId: string; title?: string; input: unknown } & ToolProgress);

type ToolProgress =
  | { state: 'input-streaming' }
  | { state: 'input-available' }
  | { state: 'approval-requested'; approval: { id: string } }
  | { state: 'approval-responded'; approval: { id: string; approved: boolean; reason?: string } }
  | { state: 'output-available'; output: unknown; preliminary?: boolean }
  | { state: 'output-error'; errorText: string }
  | { state: 'output-denied'; approval: { id: string; approved: false; reason?: string } };

/**
 * A function agent's reply is stored as one row for each UI part. What any client can show is in
 * the row's `parts`. This is the rest, which is kept in the row's `data.ui`.
 */
export interface UIExtras extends JsonObject {
  readonly messageId: string;
  /** The message's whole metadata. Of a message's rows, the last that has it is right. */
  readonly metadata?: Json;
  /** How many `step-start` parts come just before this one. */
  readonly steps?: number;
  /** The UI part's fields that the row's part has no place for. */
  readonly part?: JsonObject;
}
