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
import { useStatus, useStore } from 'throughline/react';
import { Virtualizer } from 'virtua';
import { useMarkRead } from '../attention/useMarkRead.ts';
import { found } from '../search/found.ts';
import { sync } from '../sync.ts';
import { Icon } from '../ui/Icon.tsx';
import { Edge, EDGE_PX, Start } from './Edge.tsx';
import { isMessage, toItems } from './items.ts';
import { ItemView } from './ItemView.tsx';
import { useAim } from './useAim.ts';
import { below } from './useFollow.ts';
import { type Side, usePaging } from './usePaging.ts';
import { useReader } from './useReader.ts';
import { useSelected } from './useSelected.ts';
import { useShift } from './useShift.ts';
import { Working } from './Working.tsx';
import './transcript.css';

const NEAR_EDGE_PX = 400;
/** As the browser's own PageUp does, a turn of the page leaves a little of the last in view. */
const PAGE_SHARE = 0.875;
const PAGES_BY_KEY: Record<string, number> = {
  PageUp: -1,
  PageDown: 1,
  ArrowUp: -0.08,
  ArrowDown: 0.08,
};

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
  const log = useRef<HTMLDivElement>(null);
  const { connection } = useStatus(sync);
  const anyHit = useStore(found);
  const hit = anyHit?.sessionId === session.id ? anyHit : undefined;

  const reader = useReader(session, snapshot, log, hit);
  const { shown, aim, following, travelling, track, pin, showLatest } = reader;
  const { rows, pending, hasOlder, hasNewer, beyondGap } = shown;
  useMarkRead(session, snapshot, following);
  function turnPage(pages: number): void {
    log.current?.scrollBy(0, pages * log.current.clientHeight * PAGE_SHARE);
  }
  useImperativeHandle(ref, () => ({ showLatest, turnPage }));

  const [unfolded, setUnfolded] = useState<ReadonlySet<string>>(new Set());
  const toUnfold = aim?.unfold ? rows.find(({ key }) => key === aim.key)?.id : undefined;
  if (toUnfold && !unfolded.has(toUnfold)) setUnfolded(new Set(unfolded).add(toUnfold));
  function setOpen(run: readonly Row[], open: boolean): void {
    const next = new Set(unfolded);
    for (const { id } of run) next[open ? 'add' : 'delete'](id);
    setUnfolded(next);
  }

  // Pending prompts follow the newest row, not the last of a window further back.
  const items = useMemo(
    () => toItems(rows, hasNewer ? [] : pending, unfolded),
    [rows, hasNewer, pending, unfolded],
  );
  const { data, shift } = useShift(items);
  const selected = useSelected(data);
  const aimed = useAim(aim, { log, items: data, onReached: reader.reached });
  useLayoutEffect(() => {
    // The reader may have scrolled since the last scroll event.
    track();
    pin();
  }, [data, travelling, track, pin]);

  const reading = !following && !travelling && shown === snapshot;
  // Stored rows are about to be replaced by the newest page, which may well hold a message.
  const settled = snapshot.phase === 'live' || ['offline', 'needs-auth'].includes(connection);
  const onlyActivity = settled && !travelling && !rows.some(isMessage);
  const nearTop = useCallback(() => (log.current?.scrollTop ?? 0) < NEAR_EDGE_PX, []);
  const wantsOlder = useCallback(
    () => onlyActivity || (reading && nearTop()),
    [onlyActivity, reading, nearTop],
  );
  const wantsNewer = useCallback(
    () => reading && !!log.current && below(log.current) < NEAR_EDGE_PX,
    [reading],
  );
  const older = usePaging(session, snapshot, 'older', wantsOlder);
  const newer = usePaging(session, snapshot, 'newer', wantsNewer);

  function crossing(side: Side): (() => void) | undefined {
    const key = beyondGap?.[side];
    // The gap stays in view, from its other side.
    return key ? () => reader.goTo({ key, offset: side === 'older' ? 0 : -EDGE_PX }) : undefined;
  }

  function scrolled(): void {
    track();
    reader.note();
    if (wantsOlder()) older.loadIfReady();
    if (wantsNewer()) newer.loadIfReady();
  }

  // The browser would glide. A glide to either end stops short, as the rows on the way are measured.
  // Any other goes on after a jump, and carries the view away from where the jump put it.
  function press(event: KeyboardEvent): void {
    const target = event.target as Element;
    const scrollsItself = target !== log.current && target.scrollHeight > target.clientHeight + 1;
    // React also brings the keys of a dialog that a row has opened.
    if (!log.current?.contains(target)) return;
    if (!rows[0] || event.metaKey || event.altKey || scrollsItself) return;
    const pages = PAGES_BY_KEY[event.key];
    if (event.key === ' ' && target === log.current) turnPage(event.shiftKey ? -1 : 1);
    else if (event.shiftKey) return;
    else if (pages) turnPage(pages);
    else if (event.key === 'End') showLatest();
    else if (event.key === 'Home') reader.goTo({ key: rows[0].key, offset: -EDGE_PX });
    else return;
    event.preventDefault();
  }

  function jumpToLatest(): void {
    log.current?.focus({ preventScroll: true });
    showLatest();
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
        data-has-newer={hasNewer}
        data-loading-older={older.paging.state === 'loading'}
        onKeyDown={press}
        onScroll={scrolled}
        // Folded rows may be too few to scroll.
        onWheel={({ deltaY }) => deltaY < 0 && nearTop() && older.loadIfReady()}
        // What the reader unfolds should stay under their pointer.
        onClick={({ target }) => (target as Element).closest('[aria-expanded]') && reader.pause()}
      >
        {hasOlder ? (
          <Edge
            side="older"
            paging={older.paging}
            onLoad={older.load}
            onCross={crossing('older')}
          />
        ) : rows.length > 0 ? (
          <Start />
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
          keepMounted={[...selected, ...aimed]}
          onResize={pin}
        >
          {(item) => (
            <ItemView
              key={item.key}
              session={session}
              item={item}
              live={snapshot.phase === 'live' && connection === 'online'}
              words={item.type === 'row' && item.row.key === hit?.key ? hit.words : undefined}
              onFold={setOpen}
            />
          )}
        </Virtualizer>
        {hasNewer ? (
          <Edge
            side="newer"
            paging={newer.paging}
            onLoad={newer.load}
            onCross={crossing('newer')}
          />
        ) : (
          <Working session={session} snapshot={shown} />
        )}
      </div>
      {!following && rows.length > 0 && (
        <button
          className={`square to-latest ${snapshot.unread ? 'primary' : ''}`}
          aria-label="Jump to latest"
          onClick={jumpToLatest}
        >
          <Icon name="down" />
        </button>
      )}
    </div>
  );
}
