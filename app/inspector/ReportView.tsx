import { type ReactNode, useMemo, useState } from 'react';
import type { Report } from 'throughline';
import { useSessions } from 'throughline/react';
import { count, size, titleOf } from '../format.ts';
import { sync } from '../sync.ts';
import { CopyButton } from '../ui/CopyButton.tsx';
import { StoredSession } from './StoredSession.tsx';

const clock = (time: number): string => new Date(time).toLocaleTimeString();

export function ReportView({ report }: { report: Report }) {
  const { worker, storage, tabs, outbox, connectionEvents } = report;
  const { rows } = useSessions(sync);
  const titles = useMemo(() => new Map(rows.map((row) => [row.id, titleOf(row)])), [rows]);
  const name = (id: string): string => titles.get(id) ?? id;
  const resident = new Map(report.resident.map((session) => [session.id, session]));
  const stored = report.stored.toSorted(
    (a, b) => Number(resident.has(b.id)) - Number(resident.has(a.id)) || b.bytes - a.bytes,
  );

  return (
    <>
      <section aria-label="Storage">
        <h3>Storage</h3>
        <meter aria-label="Storage used" value={storage.bytes} max={storage.budgetBytes} />
        <p>
          {size(storage.bytes)} of {size(storage.budgetBytes)},{' '}
          {storage.mode === 'disk' ? 'on disk' : `in ${storage.mode}`}
        </p>
      </section>

      <List title="Stored sessions" items={stored}>
        {(session) => (
          <StoredSession
            key={session.id}
            title={name(session.id)}
            stored={session}
            resident={resident.get(session.id)}
          />
        )}
      </List>

      <List title="Tabs" items={tabs}>
        {({ id, self, sessions }) => (
          <li key={id}>
            <code>{id.slice(0, 8)}</code>
            <span>{sessions.map(name).join(', ') || 'No session open'}</span>
            {self && <span className="badge">this tab</span>}
          </li>
        )}
      </List>

      <List title="Outbox" items={outbox}>
        {({ id, sessionId, state, saved }) => (
          <li key={id}>
            <code>{id.slice(0, 8)}</code>
            <span>{name(sessionId)}</span>
            <span className="badge">{state}</span>
            {!saved && <span className="badge failed">not saved</span>}
          </li>
        )}
      </List>

      <List title="Connection events" items={connectionEvents.toReversed()}>
        {({ time, state, error }, index) => (
          <li key={index}>
            <code>{clock(time)}</code>
            <span>
              {state}
              {error && `: ${error.message}`}
            </span>
          </li>
        )}
      </List>

      <section aria-label="Worker">
        <h3>
          Worker <CopyButton text={JSON.stringify(report, null, 2)} label="Copy the whole report" />
        </h3>
        <p>
          <code>{worker.id.slice(0, 8)}</code> since {clock(worker.startedAt)}, with{' '}
          {count(resident.size, 'session')} in memory
        </p>
        <p>
          Build <code>{worker.build}</code> {import.meta.env.VITE_BUILD_LABEL}
        </p>
      </section>
    </>
  );
}

interface ListProps<T> {
  title: string;
  items: readonly T[];
  children: (item: T, index: number) => ReactNode;
}

function List<T>({ title, items, children }: ListProps<T>) {
  const [limit, setLimit] = useState(10);
  return (
    <section aria-label={title}>
      <h3>
        {title} <span className="badge">{items.length.toLocaleString()}</span>
      </h3>
      <ul>{items.slice(0, limit).map(children)}</ul>
      {items.length > limit && (
        <button className="small" onClick={() => setLimit(limit * 4)}>
          Show more
        </button>
      )}
    </section>
  );
}
