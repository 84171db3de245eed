import type { Row } from 'throughline';
import { count } from '../format.ts';
import { Icon } from '../ui/Icon.tsx';

interface Props {
  rows: readonly Row[];
  open: boolean;
  onToggle: () => void;
}

/** The heading of a run of tool calls and reasoning. Unfolded, its rows follow it in the list. */
export function Activity({ rows, open, onToggle }: Props) {
  const parts = rows.flatMap((row) => row.parts);
  const tools = parts.filter((part) => part.type === 'tool');
  const failed = tools.filter(({ state }) => state === 'failed').length;
  const current = tools.findLast(({ state }) => state === 'running' || state === 'pending');
  const summary = [
    parts.some(({ type }) => type === 'reasoning') && 'Reasoning',
    tools.length > 0 && count(tools.length, 'tool call'),
  ];
  const names = [...new Set(tools.map(({ name }) => name))].slice(0, 4).join(', ');

  return (
    <div
      className="activity column"
      data-activity
      data-count={rows.length}
      data-row-ids={open ? undefined : JSON.stringify(rows.map(({ id }) => id))}
    >
      <button className="fold" aria-expanded={open} onClick={onToggle}>
        <Icon name="chevron" />
        <strong>{summary.filter(Boolean).join(' and ') || count(rows.length, 'step')}</strong>
        <span className="fold-detail">{current ? (current.title ?? current.name) : names}</span>
        {failed > 0 && <span className="badge failed">{failed.toLocaleString()} failed</span>}
      </button>
    </div>
  );
}
