// The AI SDK's UI messages, as far as versions 6 and 7 agree. They are spelled out here so that
// this package's types can be used without `ai`, and still be passed to it without a cast.

import type { HostRow, Json, JsonObject } from '../model.ts';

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

/** A UI part of any type, also one that a later SDK brings. */
export interface AnyPart extends JsonObject {
  readonly type: string;
}

export type NewRow = Pick<HostRow, 'role' | 'parts' | 'data'>;
export type MessageRow = Omit<HostRow, 'key' | 'time'>;
/** The rows that make up one message. */
export type MessageRows<Row = MessageRow> = [Row, ...Row[]];

/** What a row's part does not say of its UI part. */
export interface PartExtras extends JsonObject {
  /** The fields that the row's part has no place for: all of them, if no client can show it. */
  readonly part?: JsonObject;
  /** The fields that the UI part has, in their order. */
  readonly keys?: readonly string[];
}

/**
 * An assistant's message is stored as one row for each UI part, and any other as one row. What any
 * client can show is in the row's `parts`. This is the rest, which is kept in the row's `data.ui`.
 */
export interface UIExtras extends PartExtras {
  readonly messageId: string;
  /** The message's whole metadata. Of a message's rows, the last that has it is right. */
  readonly metadata?: Json;
  /** Marks a message's first row. It has the message's unknown fields, and an unusual key order. */
  readonly head?: { readonly fields?: JsonObject; readonly keys?: readonly string[] };
  /** The `step-start` parts that come just before this one, or their count if they are bare. */
  readonly steps?: number | readonly AnyPart[];
  /** For a message that is one row: an entry for each UI part. Those with `keys` are shown. */
  readonly parts?: readonly PartExtras[];
}
