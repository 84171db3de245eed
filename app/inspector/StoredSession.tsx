import { Fragment, type ReactNode } from 'react';
import type { Report } from 'throughline';
import { count, size } from '../format.ts';

interface Props {
  title: ReactNode;
  stored: Report['stored'][number];
}

/** Draws a history from its start: ranges to scale, and gaps, whose size only the Host knows. */
export function StoredSession({ title, stored }: Props) {
  const { id, ranges, bytes, keptOffline } = stored;
  const gaps = ranges.filter(({ from }) => from !== '').length;
  const rows = ranges.reduce((sum, range) => sum + range.rows, 0);
  const summary = `${count(rows, 'row')} in ${count(ranges.length, 'range')}, ${count(gaps, 'gap')}`;

  return (
    <li className="stored" data-stored-session={id}>
      <span>{title}</span>
      {keptOffline && <span className="badge">kept offline</span>}
      <div className="ranges" role="img" aria-label={summary}>
        {ranges.map(({ from, until, rows }) => (
          <Fragment key={from}>
            {from !== '' && <span data-gap title="Not stored" />}
            <span
              data-range={rows}
              style={{ flexGrow: rows || 1 }}
              title={`From ${from || 'the start'} until ${until}`}
            >
              {rows.toLocaleString()}
            </span>
          </Fragment>
        ))}
      </div>
      <small>
        {summary} · {size(bytes)}
      </small>
    </li>
  );
}
