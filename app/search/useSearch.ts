import { useEffect, useState } from 'react';
import type { Sync } from 'throughline';
import { useSessions, useStatus } from 'throughline/react';
import { messageOf } from '../format.ts';
import { sync } from '../sync.ts';

export type SearchResult = Awaited<ReturnType<Sync['search']>>;
export type Hit = SearchResult['hits'][number];

export interface Search {
  /** Absent while the search runs. */
  readonly result?: SearchResult;
  /** The Host may yet add to `result`. */
  readonly asking?: boolean;
  readonly error?: string;
}

/** A pause in typing. */
const PAUSE_MS = 120;

/** Searches the messages, and again as they change. Meanwhile the query's earlier hits stay. */
export function useSearch(query: string, limit: number): Search {
  const { rows } = useSessions(sync);
  const online = useStatus(sync).connection === 'online';
  // What tells that there may be other messages. A streamed piece changes none of it.
  const changes = query && rows.map((row) => [row.updatedAt, row.running, row.unread]).join();
  const [outcome, setOutcome] = useState<Search & { query?: string }>({});

  useEffect(() => {
    if (!query) return;
    const stale = new AbortController();
    // Hits that the Host gave for this query stay until it has answered again.
    const onStored = (result: SearchResult): void =>
      setOutcome((last) =>
        last.query === query && last.result?.fromHost ? last : { query, result, asking: online },
      );
    const timer = setTimeout(() => {
      sync.search(query, { limit, onStored, signal: stale.signal }).then(
        (result) => setOutcome({ query, result }),
        (error: unknown) => stale.signal.aborted || setOutcome({ query, error: messageOf(error) }),
      );
    }, PAUSE_MS);
    return () => {
      clearTimeout(timer);
      stale.abort();
    };
  }, [query, limit, online, changes]);

  return outcome.query === query ? outcome : {};
}
