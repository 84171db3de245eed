import type { Row } from 'throughline';
import { count } from '../format.ts';
import { ToolState } from '../parts/Tool.tsx';
import { Icon } from '../ui/Icon.tsx';

const UNFINISHED = ['failed', 'denied', 'stopped'];

interface Props {
  rows: readonly Row[];
  open: boolean;
  onToggle: () => void;
}

/** The heading of a run of tool calls and reasoning. Unfolded, its rows follow it in the list. */
export function Activity({ rows, open, onToggle }: Props) {
  const parts = rows.flatMap((row) => row.parts);
  const tools = parts.filter((part) => part.type === 'tool');
  const named =
    tools.length === 1
      ? tools[0]
      : tools.findLast(({ state }) => state === 'running' || state === 'pending');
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
        <span className="fold-detail">{named ? (named.title ?? named.name) : names}</span>
        {UNFINISHED.map((state) => {
          const calls = tools.filter((tool) => tool.state === state).length;
          const counted = tools.length > 1 ? calls : undefined;
          return calls > 0 && <ToolState key={state} state={state} calls={counted} />;
        })}
      </button>
    </div>
  );
}
