// Starting a worker takes longer than reading a page of rows, so until its first worker answers, a
// tab reads a session's newest rows from IndexedDB itself. It writes nothing, and it shows only what
// it can be sure that the worker will show too. In any other case the tab waits for the worker.

import { ignore } from '../shared/async.ts';
import { START } from '../shared/intervals.ts';
import { PAGE_ROWS } from '../shared/limits.ts';
import type { PendingRequest, Row } from '../shared/model.ts';
import type { SessionSnapshot, SessionState } from '../shared/snapshots.ts';
import * as keys from '../shared/stored/keys.ts';
import {
  decodeChunk,
  isKnownBehind,
  isUnread,
  isWholeWithFiles,
  type ChunkRecord,
  type IdentityRecord,
  type Progress,
  type StoredSummary,
  type Usage,
} from '../shared/stored/records.ts';
import { titleOf } from '../shared/title.ts';

/** The only version that any of the databases has had. */
const VERSION = 1;

export interface Paint {
  readonly identity: string | undefined;
  readonly session: Partial<SessionSnapshot>;
}

export interface FirstPaint {
  /** Undefined if the tab has to wait for the worker. It never rejects. */
  read(sessionId: string): Promise<Paint | undefined>;
  /** Resolves when the reads that were asked for early are over. */
  readonly done: Promise<unknown>;
}

export function startFirstPaint(account: string): FirstPaint {
  const identities = reading(keys.databaseName('identities', account), (records) =>
    get<IdentityRecord>(records, keys.IDENTITIES),
  );
  const reads: Promise<unknown>[] = [];

  async function read(id: string): Promise<Paint | undefined> {
    const record = await identities;
    const identity = record?.seen[0];
    const nameOf = (kind: 'cache' | 'outbox'): string => {
      const name = keys.databaseName(kind, account);
      return identity === record?.first ? name : keys.forIdentity(name, identity!);
    };
    const [session, waiting] = await Promise.all([
      reading(nameOf('cache'), (records) => readSession(records, id)),
      reading(nameOf('outbox'), hasOperations),
    ]);
    // What waits in the outbox changes what shows, and only the worker knows how.
    return session && !waiting ? { identity, session } : undefined;
  }

  // Whatever goes wrong here, the worker meets too, and reports.
  return {
    read(id) {
      const paint = read(id).catch(() => undefined);
      reads.push(paint);
      return paint;
    },
    done: identities.then(() => Promise.all(reads), ignore),
  };
}

async function hasOperations(records: IDBObjectStore): Promise<boolean> {
  const counts = [keys.QUEUED, keys.PROMPT, keys.CREATION, keys.OPERATION].map((prefix) =>
    resultOf(records.count(under(prefix))),
  );
  return (await Promise.all(counts)).some(Boolean);
}

async function readSession(
  records: IDBObjectStore,
  id: string,
): Promise<Paint['session'] | undefined> {
  const [page, listed, usage, requests] = await Promise.all([
    readNewestPage(records, id),
    get<StoredSummary<Pick<SessionState, 'title' | 'blank' | 'parentId'> & Progress>>(
      records,
      keys.SUMMARY + id,
    ),
    get<Usage>(records, keys.USAGE + id),
    get<PendingRequest[]>(records, keys.REQUESTS + id),
  ]);
  if (!page || !listed || listed.summary.blank || !usage || requests) return undefined;
  const { summary, projections, marks } = listed;
  return {
    ...page,
    phase: 'cached',
    title: titleOf(summary, projections),
    parentId: summary.parentId,
    projections,
    unread: isUnread(summary, marks),
    keepWanted: usage.kept,
    keptOffline: usage.kept && isWholeWithFiles(usage.extent) && !isKnownBehind(summary, marks),
  };
}

/** Undefined if a gap, or a damaged chunk, comes before the page is full. */
async function readNewestPage(
  records: IDBObjectStore,
  id: string,
): Promise<Pick<SessionSnapshot, 'rows' | 'hasOlder'> | undefined> {
  const chunks = records.openCursor(under(keys.chunkKey(id, START)), 'prev');
  let rows: readonly Row[] = [];
  for (let edge: string | undefined; ; chunks.result!.continue()) {
    const chunk = (await resultOf(chunks))?.value as ChunkRecord | undefined;
    if (!chunk || chunk.until !== (edge ?? chunk.until)) return undefined;
    const amendments = chunk.amendable
      ? await resultOf(records.getAll(under(keys.amendmentPrefix(id, chunk.from))))
      : [];
    const span = decodeChunk(chunk, amendments);
    if (!span) return undefined;
    rows = span.rows.concat(rows);
    edge = span.from;
    if (rows.length >= PAGE_ROWS || edge === START) {
      return { rows: rows.slice(-PAGE_ROWS), hasOlder: edge !== START || rows.length > PAGE_ROWS };
    }
  }
}

/** Rejects if the database does not exist, and leaves it that way. */
async function reading<T>(name: string, work: (records: IDBObjectStore) => Promise<T>): Promise<T> {
  const opening = indexedDB.open(name, VERSION);
  opening.onupgradeneeded = () => opening.transaction!.abort();
  const db = await resultOf(opening);
  try {
    return work(db.transaction(keys.RECORDS).objectStore(keys.RECORDS));
  } finally {
    // The transaction goes on to its end, and after it nothing holds up a sign-out's deletion.
    db.close();
  }
}

function under(prefix: string): IDBKeyRange {
  return IDBKeyRange.bound(...keys.under(prefix));
}

function get<T>(records: IDBObjectStore, key: string): Promise<T | undefined> {
  return resultOf(records.get(key));
}

function resultOf<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
