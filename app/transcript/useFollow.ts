import { type RefObject, useLayoutEffect, useMemo, useRef, useState } from 'react';

/** Scroll positions are rounded, and more coarsely when the page is zoomed. */
const ROUNDING_PX = 2;
/** Scrolling down to within this of the end counts as reaching it: a stream keeps moving it. */
const NEAR_PX = 48;

export const below = (log: HTMLElement): number =>
  log.scrollHeight - log.clientHeight - log.scrollTop;

interface Options {
  /** Whether to follow from the first. */
  readonly start: boolean;
  /** Whether a reader at the bottom of the log is at the end of the session. */
  readonly atEnd: boolean;
}

/** Keeps the end of the log in view, from when the reader is there until they scroll up. */
export function useFollow(scroller: RefObject<HTMLElement | null>, { start, atEnd }: Options) {
  const [following, setFollowing] = useState(start);
  const state = useRef({ following: start, top: 0, atEnd });
  useLayoutEffect(() => void (state.current.atEnd = atEnd), [atEnd]);

  const controls = useMemo(() => {
    function set(value: boolean): void {
      state.current.following = value;
      setFollowing(value);
    }

    /** Takes note of where the reader has scrolled. */
    function track(): void {
      const log = scroller.current;
      if (!log) return;
      const moved = log.scrollTop - state.current.top;
      state.current.top = log.scrollTop;
      if (moved < 0 && below(log) > ROUNDING_PX) set(false);
      else if (moved > 0 && below(log) < NEAR_PX && state.current.atEnd) set(true);
    }

    /** Call it whenever the content or the viewport has changed size. */
    function pin(): void {
      const log = scroller.current;
      if (!log) return;
      if (state.current.following) log.scrollTo({ top: log.scrollHeight });
      else if (below(log) <= ROUNDING_PX && state.current.atEnd) set(true);
      state.current.top = log.scrollTop;
    }

    function resume(): void {
      set(true);
      pin();
    }

    return { track, pin, resume, pause: () => set(false) };
  }, [scroller]);

  return { following, ...controls };
}
