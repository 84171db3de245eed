import { type KeyboardEvent, memo, useEffect, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import type { SessionListRow } from 'throughline';
import { Virtualizer, type VirtualizerHandle } from 'virtua';
import { titleOf, when } from '../format.ts';
import { Link, sessionPath } from '../router.tsx';
import { Icon } from '../ui/Icon.tsx';
import type { Entry } from './tree.ts';

const STEPS: Record<string, number> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

/** One tab stop, however long the list: the arrow keys move within it. */
export function SessionLinks({ entries, openId }: { entries: Entry[]; openId?: string }) {
  const scroller = useRef<HTMLDivElement>(null);
  const [focusedId, setFocusedId] = useState<string>();
  const stopId = focusedId ?? openId;
  const stop = Math.max(
    0,
    entries.findIndex(({ row }) => row.id === stopId),
  );

  // Once for each session that is opened: a list that reorders must not scroll under the reader.
  const list = useRef<VirtualizerHandle>(null);
  const revealed = useRef<string>(undefined);
  useEffect(() => {
    const index = entries.findIndex(({ row }) => row.id === openId);
    const hidden = scroller.current?.offsetParent === null;
    if (index < 0 || hidden || revealed.current === openId) return;
    revealed.current = openId;
    list.current?.scrollToIndex(index, { align: 'nearest' });
  }, [entries, openId]);

  function move(event: KeyboardEvent): void {
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const next = entries[Math.min(Math.max(stop + step, 0), entries.length - 1)];
    flushSync(() => setFocusedId(next?.row.id));
    const link = scroller.current?.querySelector<HTMLElement>('a[tabindex="0"]');
    link?.focus({ preventScroll: true });
    link?.scrollIntoView({ block: 'nearest' });
  }

  return (
    <div
      ref={scroller}
      className="session-links"
      onKeyDown={move}
      onFocus={(event) => setFocusedId(event.target.dataset.sessionId)}
    >
      <Virtualizer ref={list} data={entries} itemSize={38} keepMounted={[stop]}>
        {({ row, depth }, index) => (
          <SessionLink
            key={row.id}
            row={row}
            depth={depth}
            open={row.id === openId}
            tabbable={index === stop}
          />
        )}
      </Virtualizer>
    </div>
  );
}

interface LinkProps {
  row: SessionListRow;
  depth: number;
  open: boolean;
  tabbable: boolean;
}

const SessionLink = memo(function SessionLink({ row, depth, open, tabbable }: LinkProps) {
  return (
    <Link
      className="session-link"
      href={sessionPath(row.id)}
      style={{ marginInlineStart: Math.min(Math.max(depth - 1, 0), 4) * 14 }}
      tabIndex={tabbable ? 0 : -1}
      aria-current={open ? 'page' : undefined}
      data-session-id={row.id}
      data-parent-id={row.parentId}
      data-blank={row.blank}
      data-running={row.running}
      data-needs-answer={row.needsAnswer}
    >
      {row.parentId !== undefined && <Icon name="agent" />}
      <span className="session-title" dir="auto" title={titleOf(row)}>
        {titleOf(row)}
      </span>
      {row.needsAnswer ? (
        <span className="badge asking">Needs answer</span>
      ) : row.running ? (
        <span className="spinner" role="img" aria-label="Running" />
      ) : (
        <time aria-hidden>{when(row.updatedAt)}</time>
      )}
    </Link>
  );
});
