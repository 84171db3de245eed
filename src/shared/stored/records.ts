// The stored records that a tab's first paint reads too.

import { covers, START, type Interval } from '../intervals.ts';
import type { FilePart, JsonObject, Row } from '../model.ts';
import { apply, type Patch } from '../patch.ts';
import type { Span } from '../span.ts';

/** Fields may be added but never changed or removed, so that every release can read it. */
export interface IdentityRecord {
  /**
   * The first identity seen. Its cache and outbox have no suffix in their names, and keep what was
   * stored before any identity was known.
   */
  readonly first?: string;
  /** Those that have a store, the one seen last first. */
  readonly seen: readonly string[];
  /** What tabs last handed to the worker's `host` function. The service worker has no tab to ask. */
  readonly params?: JsonObject;
  /** The epoch of the owner that wrote it last. */
  readonly writer?: string;
}

/** What this browser has noted of a listed session. Eviction leaves it alone. */
export interface Marks {
  /** This browser has seen its agent finish or ask. It counts unless the Host gives `repliedAt`. */
  readonly unread?: boolean;
  /** How far the user has read here, until the Host's `readUpTo` says as much. */
  readonly readUpTo?: number;
  /** The stamp of the latest summary whose newest rows are stored, as by following it. Empty if none's are. */
  readonly covered?: string;
  /** The stamp of the summary that its stored history has caught up with. */
  readonly caughtUp?: string;
}

/** What the marks are held against. */
export interface Progress {
  readonly updatedAt: number;
  readonly running: boolean;
  readonly needsAnswer?: boolean;
  readonly repliedAt?: number;
  readonly readUpTo?: number;
}

/** Changes when a transcript is worth fetching again, and not with each step of a running turn. */
export function stampOf({ updatedAt, running, needsAnswer = false }: Progress): string {
  return running && !needsAnswer ? 'running' : `${updatedAt} ${running} ${needsAnswer}`;
}

export function isUnread({ repliedAt, readUpTo = 0 }: Progress, marks: Marks = {}): boolean {
  if (repliedAt === undefined) return marks.unread === true;
  return repliedAt > Math.max(readUpTo, marks.readUpTo ?? 0);
}

/** Whether the stored rows are as new as the summary. */
export function isCovered(summary: Progress, { covered, caughtUp }: Marks = {}): boolean {
  return [covered, caughtUp].includes(stampOf(summary));
}

/** With no marks at all, nothing has been heard of the session since its rows were stored. */
export function isKnownBehind(summary: Progress, marks: Marks | undefined): boolean {
  return marks !== undefined && !isCovered(summary, marks);
}

export interface StoredSummary<Summary> {
  /** As the Host sent it. */
  readonly summary: Summary;
  readonly projections?: JsonObject;
  readonly marks?: Marks;
}

/** A digest of a session's chunks, so that nobody has to read them all to know it. */
export interface Extent {
  readonly ranges: readonly Interval[];
  readonly rows: number;
  /** No stored row is later than this, on the Host's clock. */
  readonly newestAt: number;
  /** For a kept session, once counted: the files of its rows that are not stored. */
  readonly missingFiles?: readonly FilePart[];
}

/** One range, from the start of history. */
export function isWhole(extent: Pick<Extent, 'ranges'> | undefined): boolean {
  return extent?.ranges.length === 1 && extent.ranges[0]!.from === START;
}

export function isWholeWithFiles(extent: Extent | undefined): boolean {
  return isWhole(extent) && extent!.missingFiles?.length === 0;
}

export interface Usage {
  readonly id: string;
  /** Of the stored JSON, in UTF-8, and of the cached files. */
  readonly bytes: number;
  readonly fileBytes?: number;
  readonly readAt: number;
  /** The wish to keep it offline. */
  readonly kept: boolean;
  /** Absent if a release without this field wrote last. It is then counted from the chunks. */
  readonly extent?: Extent;
}

export interface ChunkRecord {
  readonly from: string;
  readonly until: string;
  readonly count: number;
  /** JSON, which is stored and read faster than objects are cloned, and has a known size. */
  readonly rows: string;
  readonly amendable: boolean;
}

/** Undefined if the chunk is damaged in any way. Callers treat that as a gap. */
export function decodeChunk(record: ChunkRecord, amendments: readonly string[]): Span | undefined {
  try {
    let rows = JSON.parse(record.rows) as readonly Row[];
    for (const [index, text] of amendments.entries()) {
      const [number, patch] = JSON.parse(text) as [number, Patch];
      if (number !== index) return undefined;
      rows = apply(rows, patch);
    }
    const span = { from: record.from, until: record.until, rows };
    const sound = rows.every(
      (row, index) => covers(span, row.key) && (index === 0 || rows[index - 1]!.key < row.key),
    );
    return sound && rows.length === record.count ? span : undefined;
  } catch {
    return undefined;
  }
}
