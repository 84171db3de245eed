import { useEffect, useState } from 'react';
import type { Sync } from 'throughline';
import { messageOf } from '../format.ts';
import { sync } from '../sync.ts';

export type SearchResult = Awaited<ReturnType<Sync['search']>>;
export type Hit = SearchResult['hits'][number];

export interface Search {
  /** Absent while the search runs. */
  readonly result?: SearchResult;
  readonly error?: string;
}

/** A pause in typing. */
const PAUSE_MS = 120;

/** Searches the stored messages. While only `limit` grows, the hits so far stay. */
export function useSearch(query: string, limit: number): Search {
  const [outcome, setOutcome] = useState<Search & { query?: string }>({});

  useEffect(() => {
    if (!query) return;
    const stale = new AbortController();
    const timer = setTimeout(() => {
      sync.search(query, { limit, signal: stale.signal }).then(
        (result) => setOutcome({ query, result }),
        (error: unknown) => stale.signal.aborted || setOutcome({ query, error: messageOf(error) }),
      );
    }, PAUSE_MS);
    return () => {
      clearTimeout(timer);
      stale.abort();
    };
  }, [query, limit]);

  return outcome.query === query ? outcome : {};
}

const plain = (text: string): string => text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();

/** Titles match as messages do: every word, in any order, whatever its case and accents. */
export function titleMatcher(query: string): (title: string) => boolean {
  const words = plain(query).split(/\s+/);
  return (title) => words.every((word) => plain(title).includes(word));
}
