import {
  type KeyboardEvent,
  type ReactNode,
  type Ref,
  useCallback,
  useImperativeHandle,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from 'react';
import type { Row, Session, SessionSnapshot } from 'throughline';
import { Virtualizer } from 'virtua';
import { Icon } from '../ui/Icon.tsx';
import { Activity } from './Activity.tsx';
import { type Item, toItems } from './items.ts';
import { Message } from './Message.tsx';
import { EDGE_PX, OlderEdge } from './OlderEdge.tsx';
import { useFollow } from './useFollow.ts';
import { useOlder } from './useOlder.ts';
import { useShift } from './useShift.ts';
import { Working } from './Working.tsx';
import './transcript.css';

const NEAR_TOP_PX = 400;

export interface TranscriptHandle {
  showLatest(): void;
  turnPage(pages: number): void;
}

interface Props {
  ref: Ref<TranscriptHandle>;
  session: Session;
  snapshot: SessionSnapshot;
  /** Shown while there are no rows. */
  children: ReactNode;
}

export function Transcript({ ref, session, snapshot, children }: Props) {
  const { rows, pending, hasOlder } = snapshot;
  const log = useRef<HTMLDivElement>(null);

  const [unfolded, setUnfolded] = useState<ReadonlySet<string>>(new Set());
  const items = useMemo(() => toItems(rows, pending, unfolded), [rows, pending, unfolded]);
  const { data, shift } = useShift(items);

  const { following, track, pin, pause, resume } = useFollow(log);
  useImperativeHandle(ref, () => ({
    showLatest: resume,
    turnPage: (pages) => log.current?.scrollBy({ top: pages * log.current.clientHeight * 0.875 }),
  }));
  useLayoutEffect(() => {
    // The reader may have scrolled since the last scroll event.
    track();
    pin();
  }, [data, track, pin]);

  const nearTop = useCallback(() => (log.current?.scrollTop ?? 0) < NEAR_TOP_PX, []);
  const readingNearTop = useCallback(() => !following && nearTop(), [following, nearTop]);
  const { paging, load, loadIfReady } = useOlder(session, snapshot, readingNearTop);

  function setOpen(run: readonly Row[], open: boolean): void {
    const next = new Set(unfolded);
    for (const { id } of run) next[open ? 'add' : 'delete'](id);
    setUnfolded(next);
  }

  // The browser would glide to where the end was before the rows on the way had been measured.
  function press(event: KeyboardEvent): void {
    if (event.key !== 'End' || event.shiftKey) return;
    event.preventDefault();
    resume();
  }

  function jumpToLatest(): void {
    log.current?.focus({ preventScroll: true });
    resume();
  }

  function renderItem(item: Item) {
    if (item.type === 'activity') {
      const toggle = (): void => setOpen(item.rows, !item.open);
      return <Activity key={item.key} rows={item.rows} open={item.open} onToggle={toggle} />;
    }
    // One component under one key, so that a pending prompt becomes its row in place.
    return item.type === 'row' ? (
      <Message key={item.key} session={session} row={item.row} step={item.step} />
    ) : (
      <Message key={item.key} session={session} prompt={item.prompt} />
    );
  }

  return (
    <div className="transcript">
      <div
        ref={log}
        className="log"
        role="log"
        aria-label="Transcript"
        // Rows that scrolling brings into the page are not news.
        aria-live={following ? 'polite' : 'off'}
        tabIndex={0}
        data-session-id={session.id}
        data-phase={snapshot.phase}
        data-running={snapshot.running}
        data-row-count={rows.length}
        data-has-older={hasOlder}
        data-loading-older={paging.state === 'loading'}
        onKeyDown={press}
        onScroll={() => {
          track();
          if (readingNearTop()) loadIfReady();
        }}
        // Folded rows may be too few to scroll.
        onWheel={({ deltaY }) => deltaY < 0 && nearTop() && loadIfReady()}
        // What the reader unfolds should stay under their pointer.
        onClick={({ target }) => (target as Element).closest('[aria-expanded]') && pause()}
      >
        {rows.length > 0 || hasOlder ? (
          <OlderEdge hasOlder={hasOlder} paging={paging} onLoad={load} />
        ) : (
          <div className="no-rows" style={{ minHeight: EDGE_PX }} data-alone={data.length === 0}>
            {children}
          </div>
        )}
        <Virtualizer
          data={data}
          shift={shift}
          startMargin={EDGE_PX}
          bufferSize={600}
          onResize={pin}
        >
          {renderItem}
        </Virtualizer>
        <Working snapshot={snapshot} />
      </div>
      {!following && (
        <button className="square to-latest" aria-label="Jump to latest" onClick={jumpToLatest}>
          <Icon name="down" />
        </button>
      )}
    </div>
  );
}
