// What the embedded Host and its adapter agree on. docs/protocol.md describes it.
import { canonical } from '../../../shared/canonical.ts';
import type { HostRow, Part, Json, PendingRequest } from '../../../shared/model.ts';
import { textsOf } from '../../../shared/prompts.ts';
import type { SessionSummary } from '../../connection/contract.ts';

export const PROTOCOL = { host: 'throughline', protocol: 2 } as const;

/** A handshake that offers `PROTOCOL.host` may offer this too, followed by `hello`'s params. */
export const HELLO_PREFIX = 'hello.';

/** The stream of list events. Every other stream is named by the client that follows a session. */
export const LIST_STREAM = 'list';

/** A longer message travels in slices of this many characters, so that others can pass it. */
export const SLICE_CHARS = 16 * 1024;

/** The most that a page's rows may take, unless it has only one. */
export const PAGE_BYTES = 1024 * 1024;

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
  /** The row of the last long prompt that this connection sent, with null for each text part. */
  | { readonly type: 'echo'; readonly row: Omit<HostRow, 'parts'> & { parts: (Part | null)[] } }
  | ({ readonly type: 'edit' } & RowPiece)
  | { readonly type: 'remove'; readonly id: string }
  | { readonly type: 'request'; readonly request: PendingRequest }
  | { readonly type: 'request-closed'; readonly id: string }
  | { readonly type: 'transient'; readonly value: Json }
  | { readonly type: 'token'; readonly token: string }
  | { readonly type: 'break' }
  | { readonly type: 'gone' };

/**
 * Stands for an `edit` that adds `text` where the stream's last edit began. Without `version`, that
 * is one above the last edit's.
 */
export type ShortFrame = readonly [stream: string, seq: number, text: string, version?: number];

const LIST_GROUPS = 256;

export function inGroups(list: readonly SessionSummary[]): Map<string, SessionSummary[]> {
  const groups = new Map<string, SessionSummary[]>();
  for (const summary of list) {
    const name = String(hashOf(summary.id, 1) % LIST_GROUPS);
    if (!groups.get(name)?.push(summary)) groups.set(name, [summary]);
  }
  return groups;
}

/**
 * Both sides compute it from the content, in any order, so it holds on any node, for a list that a
 * browser has stored, and after a restored backup.
 */
export function digestOf(group: readonly SessionSummary[]): string {
  let [low, high] = [0, 0];
  for (const one of group) {
    const projected = Object.entries(one.projections ?? {}).map(([name, { value }]) =>
      JSON.stringify([name, value]),
    );
    const flags = [one.blank, one.running, one.needsAnswer].map(Boolean);
    const times = [one.updatedAt, one.repliedAt, one.readUpTo];
    const text = JSON.stringify([one.id, one.title, flags, times, projected.sort()]);
    low = (low + hashOf(text, 1)) >>> 0;
    high = (high + hashOf(text, 2)) >>> 0;
  }
  return `${high.toString(36)}.${low.toString(36)}`;
}

/**
 * The same for a row on the Host and for its copy in a browser. It takes the content, since a
 * restored backup can give a version a second time.
 */
export function digestOfRow(row: HostRow): string {
  const text = canonical({ ...row, renderKey: undefined, growing: undefined });
  return `${hashOf(text, 2).toString(36)}.${hashOf(text, 1).toString(36)}`;
}

/** Only its own user could gain from a collision, and a page on plain HTTP has no `crypto.subtle`. */
function hashOf(text: string, seed: number): number {
  let hash = seed;
  for (let i = 0; i < text.length; i++) {
    hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash >>> 0;
}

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

/** Whether a prompt's text would hold up its reply if it were sent back. */
export function isLong(parts: readonly Part[]): boolean {
  return textsOf(parts).reduce((sum, { length }) => sum + length, 0) > SLICE_CHARS;
}
