// What the embedded Host and its adapter agree on. docs/protocol.md describes it.
import type { HostRow, Json, PendingRequest } from '../../../shared/model.ts';
import type { SessionSummary } from '../../connection/contract.ts';

export const PROTOCOL = { host: 'throughline', protocol: 1 } as const;

/** The stream of list events. Every other stream is named by the client that follows a session. */
export const LIST_STREAM = 'list';

/** A longer message travels in slices of this many characters, so that others can pass it. */
export const SLICE_CHARS = 16 * 1024;

/** The most of a file that moves at a time. */
export const BLOCK_BYTES = 1024 * 1024;

/** Adds to the string at `path`, or sets the value there. With neither, it deletes the field. */
export interface Edit {
  readonly path: readonly (string | number)[];
  readonly add?: string;
  readonly set?: Json;
}

/** A large row that is changed after it has ended is `growing` for a while, so that it takes edits. */
export interface WireRow extends HostRow {
  readonly growing?: boolean;
}

export function takesEdits(row: Pick<WireRow, 'streaming' | 'growing'>): boolean {
  return Boolean(row.streaming || row.growing);
}

/** What takes such a row to `version`. */
export interface RowPiece {
  readonly id: string;
  readonly version: number;
  readonly edits: readonly Edit[];
}

export type WireEvent =
  | { readonly type: 'upsert'; readonly row: HostRow }
  | ({ readonly type: 'edit' } & RowPiece)
  /** Adds to the text of a streaming row's last part, and raises its version by one. */
  | { readonly type: 'append'; readonly id: string; readonly text: string }
  | { readonly type: 'remove'; readonly id: string }
  | { readonly type: 'request'; readonly request: PendingRequest }
  | { readonly type: 'request-closed'; readonly id: string }
  | { readonly type: 'transient'; readonly value: Json }
  | { readonly type: 'token'; readonly token: string }
  | { readonly type: 'break' }
  | { readonly type: 'gone' };

/** A copy in which each projection's value has been through `change`. */
export function withProjections(
  summary: SessionSummary,
  change: (value: Json) => Json,
): SessionSummary {
  if (!summary.projections) return summary;
  const entries = Object.entries(summary.projections).map(([name, { value, seq }]) => [
    name,
    { value: change(value), seq },
  ]);
  return { ...summary, projections: Object.fromEntries(entries) };
}

/** A copy with the edits made, which shares what they left alone. Throws if one does not fit. */
export function edited<T>(value: T, edits: readonly Edit[]): T {
  return edits.reduce((before, edit) => editedAt(before, edit, 0) as T, value);
}

function editedAt(value: unknown, edit: Edit, depth: number): unknown {
  const step = edit.path[depth];
  if (step === undefined) {
    if (edit.add === undefined) return edit.set;
    if (typeof value === 'string') return value + edit.add;
  } else if (Array.isArray(value) && typeof step === 'number' && step <= value.length) {
    return value.toSpliced(step, 1, editedAt(value[step], edit, depth + 1));
  } else if (typeof value === 'object' && value !== null && typeof step === 'string') {
    const after = editedAt((value as Record<string, unknown>)[step], edit, depth + 1);
    if (after !== undefined) return { ...value, [step]: after };
    return Object.fromEntries(Object.entries(value).filter(([name]) => name !== step));
  }
  throw new TypeError(`The edit of ${edit.path.join('.')} does not fit its row.`);
}
