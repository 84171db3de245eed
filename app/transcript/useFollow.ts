import { type RefObject, useMemo, useRef, useState } from 'react';

/** Scroll positions are rounded, and more coarsely when the page is zoomed. */
const ROUNDING_PX = 2;
/** Scrolling down to within this of the end counts as reaching it: a stream keeps moving it. */
const NEAR_PX = 48;

const below = (log: HTMLElement): number => log.scrollHeight - log.clientHeight - log.scrollTop;

/** Keeps the end of the log in view, from when the reader is there until they scroll up. */
export function useFollow(scroller: RefObject<HTMLElement | null>) {
  const [following, setFollowing] = useState(true);
  const state = useRef({ following: true, top: 0 });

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
      else if (moved > 0 && below(log) < NEAR_PX) set(true);
    }

    /** Call it whenever the content or the viewport has changed size. */
    function pin(): void {
      const log = scroller.current;
      if (!log) return;
      if (state.current.following) log.scrollTo({ top: log.scrollHeight });
      else if (below(log) <= ROUNDING_PX) set(true);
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
