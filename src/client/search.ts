import { ignore } from '../shared/async.ts';
import { check } from '../shared/errors.ts';
import type { SearchResult } from '../shared/snapshots.ts';
import type { SearchOptions } from './api.ts';
import type { Calls } from './calls.ts';
import { jsonCopy } from './json-copy.ts';

/** Asks the disk and the Host at the same time, so that neither delays the other. */
export async function search(
  calls: Calls,
  query: string,
  { sessionId, limit = 20, signal, onStored }: SearchOptions = {},
): Promise<SearchResult> {
  check(!onStored || typeof onStored === 'function', '`onStored` must be a function.');
  const input = jsonCopy({ query, sessionId, limit });
  const reading = calls.repeating('search', input, signal);
  const asking = calls.repeating('searchHost', input, signal);
  // If both fail, the first failure is the one reported.
  asking.catch(ignore);
  const stored = await reading;
  onStored?.(stored);
  const host = await asking;
  if (!host) return stored;

  // Of a row that both have, the Host's is the newer.
  const byRow = new Map(
    [...stored.hits, ...host.hits].map((hit) => [JSON.stringify([hit.sessionId, hit.rowId]), hit]),
  );
  const hits = [...byRow.values()].sort((a, b) => b.time - a.time);
  const complete = host.complete && hits.length <= limit;
  return { ...stored, hits: hits.slice(0, limit), complete, fromHost: true };
}
