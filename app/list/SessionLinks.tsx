import { type KeyboardEvent, useEffect, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import { Virtualizer, type VirtualizerHandle } from 'virtua';
import { HitLink } from '../search/HitLink.tsx';
import type { Hit } from '../search/useSearch.ts';
import { SessionLink } from './SessionLink.tsx';
import type { Nested } from './tree.ts';

export type Entry = { readonly id: string } & (Nested | { hit: Hit; title: string });

const STEPS: Record<string, number> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

interface Props {
  entries: Entry[];
  openId: string | undefined;
  /** Whether to scroll to the open session. */
  reveal: boolean;
}

/** One tab stop, however long the list: the arrow keys move within it. */
export function SessionLinks({ entries, openId, reveal }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const [focusedId, setFocusedId] = useState<string>();
  const open = entries.findIndex((entry) => 'row' in entry && entry.row.id === openId);
  const focused = entries.findIndex(({ id }) => id === focusedId);
  const stop = focused >= 0 ? focused : reveal ? Math.max(open, 0) : 0;

  // Once for each session that is opened: a list that reorders must not scroll under the reader.
  const list = useRef<VirtualizerHandle>(null);
  const revealed = useRef<string>(undefined);
  useEffect(() => {
    const hidden = scroller.current?.offsetParent === null;
    if (!reveal || open < 0 || hidden || revealed.current === openId) return;
    revealed.current = openId;
    list.current?.scrollToIndex(open, { align: 'nearest' });
  }, [reveal, open, openId]);

  function move(event: KeyboardEvent): void {
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const next = entries[Math.min(Math.max(stop + step, 0), entries.length - 1)];
    flushSync(() => setFocusedId(next?.id));
    const link = scroller.current?.querySelector<HTMLElement>('a[tabindex="0"]');
    link?.focus({ preventScroll: true });
    link?.scrollIntoView({ block: 'nearest' });
  }

  return (
    <div
      ref={scroller}
      className="session-links"
      onKeyDown={move}
      onFocus={(event) => setFocusedId(event.target.dataset.entry)}
    >
      <Virtualizer ref={list} data={entries} itemSize={38} keepMounted={[stop]}>
        {(entry, index) =>
          'hit' in entry ? (
            <HitLink key={entry.id} {...entry} tabbable={index === stop} />
          ) : (
            <SessionLink
              key={entry.id}
              {...entry}
              open={index === open}
              tabbable={index === stop}
            />
          )
        }
      </Virtualizer>
    </div>
  );
}
