// One of OpenCode's messages is one row. Replies and events are not ordered against each other and
// carry no versions, so copies of a message are merged by how far each part has come.

import * as v from 'valibot';
import type { HostRow, Part } from '../../../shared/model.ts';
import { placeholder } from '../../../shared/placeholder.ts';
import { failureText } from './api.ts';
import { keyOf, promptIdOf } from './ids.ts';
import { FINISHED, furthest, openText, type Piece, readPiece } from './parts.ts';

export interface OpenCodeMessage {
  readonly id: string;
  readonly key: string;
  readonly role: 'user' | 'agent' | 'system';
  readonly time: number;
  /** The agent has not finished it. */
  readonly open: boolean;
  /** Shown after the parts: why the message ended badly, or cannot be read. */
  readonly remark?: Part;
  /** Sorted by id, as OpenCode sorts them. */
  readonly pieces: readonly Piece[];
}

/** More than any text's length. */
const STAGE_WEIGHT = 2 ** 30;

const Info = v.object({
  id: v.string(),
  role: v.fallback(v.string(), ''),
  time: v.fallback(v.object({ created: v.number(), completed: v.optional(v.number()) }), {
    created: 0,
  }),
  error: v.optional(v.unknown()),
});
const Envelope = v.object({ info: v.unknown(), parts: v.fallback(v.array(v.unknown()), [null]) });
const Stopped = v.object({ name: v.literal('MessageAbortedError') });

export function wasStopped(error: unknown): boolean {
  return v.is(Stopped, error);
}

export function errorNotice(error: unknown): Part {
  return wasStopped(error)
    ? { type: 'notice', level: 'info', text: 'Stopped.' }
    : { type: 'notice', level: 'error', text: failureText(error) ?? 'The model failed.' };
}

/** A message without its parts, or undefined if it lacks even an id. Its time is 0 if unreadable. */
export function readInfo(raw: unknown): OpenCodeMessage | undefined {
  const result = v.safeParse(Info, raw);
  if (!result.success) return undefined;
  const { id, role, time, error } = result.output;
  const base = { id, key: keyOf(time.created, id), time: time.created, open: false, pieces: [] };
  if (role === 'user') return { ...base, role };
  if (role === 'assistant') {
    const remark = error ? errorNotice(error) : undefined;
    return { ...base, role: 'agent', open: time.completed === undefined, remark };
  }
  return { ...base, role: 'system', remark: placeholder(role ? 'unknown' : 'malformed', role) };
}

export function readMessage(raw: unknown): OpenCodeMessage | undefined {
  const result = v.safeParse(Envelope, raw);
  if (!result.success) return undefined;
  const info = readInfo(result.output.info);
  return info && { ...info, pieces: result.output.parts.map((p, i) => readPiece(p, `~${i}`)) };
}

export function unreadable(id: string): OpenCodeMessage {
  return readInfo({ id })!;
}

/** Each field from the copy that has come further. `next` wins a tie. */
export function merge(known: OpenCodeMessage | undefined, next: OpenCodeMessage): OpenCodeMessage {
  if (!known) return next;
  const pieces = new Map(known.pieces.map((piece) => [piece.id, piece]));
  for (const piece of next.pieces) pieces.set(piece.id, furthest(pieces.get(piece.id), piece));
  return {
    ...(next.open && !known.open ? known : next),
    key: known.key,
    pieces: [...pieces.values()].sort((a, b) => (a.id < b.id ? -1 : 1)),
  };
}

export interface MessageContext {
  /** The process that was writing the message has ended. */
  readonly abandoned: boolean;
  readonly parentId?: string;
  /** Shown at the end of a reply that is being written. */
  readonly retry?: Part;
}

/** Undefined for a user's message with nothing to show: it is stored a moment before its text. */
export function toRow(
  message: OpenCodeMessage,
  { abandoned, parentId, retry }: MessageContext,
): HostRow | undefined {
  const { id, key, role, time, remark } = message;
  const streaming = message.open && !abandoned;
  const parts = message.pieces.flatMap((piece) =>
    role === 'agent' && !streaming ? settled(piece) : shown(piece),
  );
  if (remark) parts.push(remark);
  if (retry && streaming) parts.push(retry);
  if (abandoned) {
    parts.push({ type: 'notice', level: 'error', text: 'OpenCode ended before this reply did.' });
  }
  const row = { id, key, role, time, parts };
  if (role !== 'user') return streaming ? { ...row, streaming, version: progress(message) } : row;
  if (!parts.length) return undefined;
  const promptId = promptIdOf(id);
  if (promptId) return { ...row, promptId };
  return parentId ? { ...row, sender: { sessionId: parentId, name: 'Parent session' } } : row;
}

/**
 * A version for as long as a reply streams. A new worker has not heard the text so far, and this
 * keeps its empty copy from replacing the stored row. Later edits cannot be ranked, so a row that is
 * over has no version.
 */
function progress({ pieces }: OpenCodeMessage): number {
  const rank = (piece: Piece) => (piece.stage + 1) * STAGE_WEIGHT + (openText(piece)?.length ?? 0);
  return pieces.reduce((sum, piece) => sum + rank(piece), 0);
}

function shown(piece: Piece): Part[] {
  return piece.part && openText(piece) !== '' ? [piece.part] : [];
}

/** In a message that is over, an unfinished tool never will finish, and open text was not stored. */
function settled(piece: Piece): Part[] {
  const { part, stage } = piece;
  if (part?.type === 'tool' && stage !== FINISHED) return [{ ...part, state: 'failed' }];
  return openText(piece) === undefined ? shown(piece) : [];
}
