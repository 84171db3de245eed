import { useMemo, useState } from 'react';
import type { SessionListSnapshot } from 'throughline';
import { useSessions } from 'throughline/react';
import { titleOf } from '../format.ts';
import { sync } from '../sync.ts';
import { Icon } from '../ui/Icon.tsx';
import { SessionLinks } from './SessionLinks.tsx';
import { nest } from './tree.ts';
import './list.css';

export function SessionList({ openId }: { openId: string | undefined }) {
  const list = useSessions(sync);
  const [query, setQuery] = useState('');

  const entries = useMemo(() => {
    const wanted = query.trim().toLowerCase();
    return nest(
      wanted ? list.rows.filter((row) => titleOf(row).toLowerCase().includes(wanted)) : list.rows,
    );
  }, [list.rows, query]);

  return (
    <nav className="sessions" aria-label="Sessions" data-phase={list.phase}>
      <div className="search">
        <Icon name="search" />
        <input
          type="search"
          aria-label="Search by title"
          placeholder="Search"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
      </div>
      {entries.length > 0 ? (
        <SessionLinks key={query} entries={entries} openId={openId} />
      ) : (
        <p className="sessions-note">{whyEmpty(list)}</p>
      )}
    </nav>
  );
}

function whyEmpty({ rows, phase, error }: SessionListSnapshot): string | undefined {
  if (rows.length > 0) return 'No title matches.';
  if (phase === 'loading') return 'Loading sessions…';
  if (phase !== 'error') return 'No sessions yet.';
  return error?.code === 'offline' ? 'The list needs a connection.' : error?.message;
}
