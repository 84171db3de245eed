import { type RefObject, useEffectEvent, useLayoutEffect } from 'react';
import { matchesIn } from '../search/highlight.ts';
import { type Item, keyOf } from './items.ts';
import type { ScrollPlace } from './place.ts';

/** A place to scroll to. With `words`, the offset is from the first of them in the row. */
export interface Aim extends ScrollPlace {
  readonly words?: readonly string[];
}

/** Rows are measured only once they are drawn, so a place is reached when it has stopped moving. */
const STILL_FRAMES = 3;
/** Long enough for the typesetter to come over a slow link. */
const MAX_FRAMES = 600;
/** The reader takes over, and is not pulled back. */
const TAKING_OVER = ['wheel', 'pointerdown', 'keydown'];
/** Parts of a row whose height is yet to change. */
const UNSETTLED = '.markdown[aria-busy], [data-unsettled]';

interface Options {
  log: RefObject<HTMLElement | null>;
  items: readonly Item[];
  onReached: () => void;
}

function indexOf({ key, unfold }: Aim, items: readonly Item[]): number {
  const index = items.findLastIndex((item) => (keyOf(item) ?? '\uffff') <= key);
  // A run's heading and its first row share a key.
  const heading = items[index - 1]?.type === 'activity' && keyOf(items[index - 1]!) === key;
  return heading && !unfold ? index - 1 : Math.max(index, 0);
}

/**
 * Scrolls to `aim`, whose row must be among the items. Returns the item that the list must keep
 * drawn meanwhile, wherever the view is: only the page knows how tall that is, and where.
 */
export function useAim(aim: Aim | undefined, { log, items, onReached }: Options): number[] {
  const index = aim ? indexOf(aim, items) : -1;
  const item = items[index];

  /** Returns whether the view was there already. */
  const step = useEffectEvent(({ offset, words = [] }: Aim): boolean => {
    const element = item && log.current?.querySelector(`[data-item="${CSS.escape(item.key)}"]`);
    if (!element || !log.current) return !item;
    const before = log.current.scrollTop;
    const match = matchesIn(element, words).find((range) => range.getClientRects().length > 0);
    const { top } = (match ?? element).getBoundingClientRect();
    log.current.scrollBy(0, top + offset - log.current.getBoundingClientRect().top);
    return (
      element.checkVisibility({ visibilityProperty: true }) &&
      !element.querySelector(UNSETTLED) &&
      Math.abs(log.current.scrollTop - before) < 1
    );
  });
  const reached = useEffectEvent(onReached);

  useLayoutEffect(() => {
    if (!aim) return;
    let [frames, still, request] = [0, 0, 0];
    function frame(): void {
      still = step(aim!) ? still + 1 : 0;
      if (still === STILL_FRAMES || ++frames === MAX_FRAMES) reached();
      else request = requestAnimationFrame(frame);
    }
    frame();
    const over = new AbortController();
    for (const type of TAKING_OVER) {
      log.current?.addEventListener(type, () => reached(), { signal: over.signal });
    }
    return () => {
      cancelAnimationFrame(request);
      over.abort();
    };
  }, [aim, log]);

  return item ? [index] : [];
}
