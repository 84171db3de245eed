// What the embedded Host and its adapter agree on. docs/protocol.md describes it.
import type { HostRow, PendingRequest } from '../../../shared/model.ts';

export const IDENTITY = { host: 'throughline', protocol: 1 } as const;

/** The stream of list events. Every other stream is named by the client that follows a session. */
export const LIST_STREAM = 'list';

export type WireEvent =
  | { readonly type: 'upsert'; readonly row: HostRow }
  /** Adds to the text of a streaming row's last part, and raises its version by one. */
  | { readonly type: 'append'; readonly id: string; readonly text: string }
  | { readonly type: 'remove'; readonly id: string }
  | { readonly type: 'request'; readonly request: PendingRequest }
  | { readonly type: 'request-closed'; readonly id: string }
  | { readonly type: 'gone' };

/** The row after `count` appends whose texts join to `text`. */
export function appended(row: HostRow, text: string, count = 1): HostRow {
  const last = row.parts.at(-1);
  if (last?.type !== 'text' && last?.type !== 'reasoning') return row;
  return {
    ...row,
    version: Number(row.version) + count,
    parts: row.parts.with(-1, { type: last.type, text: last.text + text }),
  };
}
