import { type ReactNode, useMemo, useState } from 'react';
import type { Report } from 'throughline';
import { useSessions, useStatus } from 'throughline/react';
import { count, size, titleOf } from '../format.ts';
import { Link, sessionPath } from '../router.tsx';
import { sync } from '../sync.ts';
import { CopyButton } from '../ui/CopyButton.tsx';
import { StoredSession } from './StoredSession.tsx';

const clock = (time: number): string => new Date(time).toLocaleTimeString();

interface Props {
  report: Report;
  /** A link to a session has been followed. */
  onLeave: () => void;
}

export function ReportView({ report, onLeave }: Props) {
  const { worker, storage, tabs, outbox, connectionEvents, failures } = report;
  const { rows } = useSessions(sync);
  const { unsentElsewhere } = useStatus(sync);
  const titles = useMemo(() => new Map(rows.map((row) => [row.id, titleOf(row)])), [rows]);
  const name = (id: string): string => titles.get(id) ?? id;
  const link = (id: string) => (
    <Link href={sessionPath(id)} dir="auto" onClick={onLeave}>
      {name(id)}
    </Link>
  );
  const resident = new Set(report.resident.map(({ id }) => id));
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
        {(session) => <StoredSession key={session.id} title={link(session.id)} stored={session} />}
      </List>

      <List title="Sessions in memory" items={report.resident}>
        {({ id, holds, following, rowsInMemory }) => (
          <li key={id}>
            <span>{link(id)}</span>
            {following && <span className="badge">following</span>}
            <small>
              {count(rowsInMemory, 'row')} ·{' '}
              {holds.length > 0 ? `held by ${holds.join(', ')}` : 'no longer held'}
            </small>
          </li>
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

      <List title="Outbox" items={outbox} elsewhere={unsentElsewhere}>
        {({ id, sessionId, operation, state, saved, reason }) => (
          <li key={id}>
            <code>{id.slice(0, 8)}</code>
            <span>{link(sessionId)}</span>
            <span className="badge">{operation}</span>
            <span className="badge">{state}</span>
            {!saved && <span className="badge failed">not saved</span>}
            <small>{reason}</small>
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

      <List title="Failures" items={failures.toReversed()}>
        {({ time, what, error }, index) => (
          <li key={index}>
            <code>{clock(time)}</code>
            <span>
              {what}: {error.message}
            </span>
          </li>
        )}
      </List>

      <section aria-label="Worker">
        <h3>
          Worker <CopyButton text={JSON.stringify(report, null, 2)} label="Copy the whole report" />
        </h3>
        <p>
          <code>{worker.id.slice(0, 8)}</code> since {clock(worker.startedAt)}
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
  /** How many prompts there are besides, which only their own Host's user may see. */
  elsewhere?: number;
  children: (item: T, index: number) => ReactNode;
}

function List<T>({ title, items, elsewhere = 0, children }: ListProps<T>) {
  const [limit, setLimit] = useState(10);
  return (
    <section aria-label={title}>
      <h3>
        {title} <span className="badge">{(items.length + elsewhere).toLocaleString()}</span>
      </h3>
      <ul>{items.slice(0, limit).map(children)}</ul>
      {elsewhere > 0 && <p>{count(elsewhere, 'prompt')} for another Host or user, set aside.</p>}
      {items.length > limit && (
        <button className="small" onClick={() => setLimit(limit * 4)}>
          Show more
        </button>
      )}
    </section>
  );
}
