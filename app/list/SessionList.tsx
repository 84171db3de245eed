import { type KeyboardEvent, useMemo, useRef, useState } from 'react';
import { matcher, type SessionListSnapshot } from 'throughline';
import { useSessions } from 'throughline/react';
import { count, titleOf } from '../format.ts';
import { found } from '../search/found.ts';
import { type Search, useSearch } from '../search/useSearch.ts';
import { sync } from '../sync.ts';
import { Icon } from '../ui/Icon.tsx';
import { type Entry, SessionLinks } from './SessionLinks.tsx';
import { nest } from './tree.ts';
import './list.css';

const FIRST_HITS = 50;

export function SessionList({ openId }: { openId: string | undefined }) {
  const list = useSessions(sync);
  const nav = useRef<HTMLElement>(null);
  const [typed, setTyped] = useState('');
  const [limit, setLimit] = useState(FIRST_HITS);
  const query = typed.trim();
  const search = useSearch(query, limit);
  const { result } = search;

  const entries = useMemo((): Entry[] => {
    const matches = matcher(query);
    const rows = query ? list.rows.filter((row) => matches(titleOf(row))) : list.rows;
    const titles = new Map(result ? list.rows.map((row) => [row.id, titleOf(row)]) : []);
    return [
      ...nest(rows).map((entry) => ({ ...entry, id: `session ${entry.row.id}` })),
      ...(result?.hits ?? []).flatMap((hit) => {
        // A session leaves the list as soon as it is deleted, and its rows only later.
        const title = titles.get(hit.sessionId);
        return title ? { id: `hit ${JSON.stringify([hit.sessionId, hit.key])}`, hit, title } : [];
      }),
    ];
  }, [list.rows, query, result]);

  function type(text: string): void {
    setTyped(text);
    setLimit(FIRST_HITS);
    found.set(undefined);
  }

  function press({ key, nativeEvent }: KeyboardEvent): void {
    if (nativeEvent.isComposing || (key !== 'ArrowDown' && key !== 'Enter')) return;
    nativeEvent.preventDefault();
    nav.current?.querySelector<HTMLElement>('a[tabindex="0"]')?.focus();
  }

  return (
    <nav ref={nav} className="sessions" aria-label="Sessions" data-phase={list.phase}>
      <div className="search">
        <Icon name="search" />
        <input
          type="search"
          aria-label="Search titles and messages"
          placeholder="Search"
          value={typed}
          onChange={(event) => type(event.target.value)}
          onKeyDown={press}
        />
      </div>
      <p className="sessions-note" aria-live="polite">
        {query ? describe(search, entries) : entries.length === 0 && whyEmpty(list)}
      </p>
      {entries.length > 0 && (
        <SessionLinks key={query} entries={entries} openId={openId} reveal={!query} />
      )}
      {result?.complete === false && (
        <button className="small more-hits" onClick={() => setLimit(limit * 4)}>
          Search further back
        </button>
      )}
    </nav>
  );
}

function describe({ result, asking, error }: Search, entries: Entry[]): string {
  if (!result) return error ? `Messages were not searched. ${error}` : 'Searching…';
  const { searched, complete, fromHost } = result;
  const hits = entries.filter((entry) => 'hit' in entry).length;
  const titles = entries.length > hits ? `${count(entries.length - hits, 'title')} and ` : '';
  const found = `Found ${titles}${complete ? '' : 'the newest '}${count(hits, 'message')}`;
  if (fromHost) return `${found}.`;
  if (asking) return `${found} so far…`;
  return `${found}, among ${searched.rows.toLocaleString()} stored on this device.`;
}

function whyEmpty({ phase, error }: SessionListSnapshot): string | undefined {
  if (phase === 'loading') return 'Loading sessions…';
  if (phase !== 'error') return 'No sessions yet.';
  return error?.code === 'offline' ? 'The list needs a connection.' : error?.message;
}
