import { memo } from 'react';
import type { SessionListRow } from 'throughline';
import { useSession } from 'throughline/react';
import { NOT_DONE, titleOf, when } from '../format.ts';
import { Link, sessionPath } from '../router.tsx';
import { sync } from '../sync.ts';
import { Icon } from '../ui/Icon.tsx';

interface Props {
  id: string;
  row: SessionListRow;
  depth: number;
  open: boolean;
  tabbable: boolean;
}

export const SessionLink = memo(function SessionLink({ id, row, depth, open, tabbable }: Props) {
  return (
    <Link
      className="session-link"
      href={sessionPath(row.id)}
      style={{ marginInlineStart: Math.min(Math.max(depth - 1, 0), 4) * 14 }}
      tabIndex={tabbable ? 0 : -1}
      aria-current={open ? 'page' : undefined}
      data-entry={id}
      data-session-id={row.id}
      data-parent-id={row.parentId}
      data-blank={row.blank}
      data-running={row.running}
      data-needs-answer={row.needsAnswer}
      data-unread={row.unread}
    >
      {row.parentId !== undefined && <Icon name="agent" />}
      <span className="session-title" dir="auto" title={titleOf(row)}>
        {row.blank && row.unsent > 0 ? <WaitingTitle row={row} /> : titleOf(row)}
      </span>
      <State row={row} />
      {row.unread && !row.needsAnswer && <span className="unread" role="img" aria-label="Unread" />}
    </Link>
  );
});

function WaitingTitle({ row }: { row: SessionListRow }) {
  return titleOf(row, useSession(sync, row.id).pending);
}

/** There is room for one: the one that most needs the user. */
function State({ row }: { row: SessionListRow }) {
  const unsent = `${row.unsent.toLocaleString()} unsent`;
  if (row.error) {
    return (
      <span className="badge failed" title={row.error.message}>
        {row.error.code === 'gone' ? 'Deleted' : 'Refused'}
        {row.unsent > 0 && ` · ${unsent}`}
      </span>
    );
  }
  if (row.refused) {
    return (
      <span className="badge failed" title={row.refused.error.message}>
        {NOT_DONE[row.refused.operation]}
      </span>
    );
  }
  if (row.needsAnswer) return <span className="badge asking">Needs answer</span>;
  if (row.unsent > 0) return <span className="badge asking late">{unsent}</span>;
  if (row.running) return <span className="spinner" role="img" aria-label="Running" />;
  return <time aria-hidden>{when(row.updatedAt)}</time>;
}
