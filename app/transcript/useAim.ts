import { type RefObject, useEffectEvent, useLayoutEffect } from 'react';
import type { VirtualizerHandle } from 'virtua';
import { matchesIn } from '../search/highlight.ts';
import { type Item, keyOf } from './items.ts';
import type { ScrollPlace } from './place.ts';

/** A place to scroll to. With `words`, the offset is from the first of them in the row. */
export interface Aim extends ScrollPlace {
  readonly words?: readonly string[];
}

/** Rows are measured only once they are drawn, so a place is reached when it has stopped moving. */
const STILL_FRAMES = 3;
const MAX_FRAMES = 60;

interface Options {
  log: RefObject<HTMLElement | null>;
  list: RefObject<VirtualizerHandle | null>;
  items: readonly Item[];
  onReached: () => void;
}

/** Scrolls to `aim`, whose row must be among the items. */
export function useAim(aim: Aim | undefined, { log, list, items, onReached }: Options): void {
  /** Returns whether the view was there already. */
  const step = useEffectEvent(({ key, offset, words = [] }: Aim): boolean => {
    const index = Math.max(
      items.findLastIndex((item) => (keyOf(item) ?? '\uffff') <= key),
      0,
    );
    // A run's heading and its first row share a key.
    const heading = items[index - 1]?.type === 'activity' && keyOf(items[index - 1]!) === key;
    const wanted = heading && !aim?.unfold ? index - 1 : index;
    if (!log.current || !list.current || !items[wanted]) return true;

    const before = log.current.scrollTop;
    const element = log.current.querySelector(`[data-item="${CSS.escape(items[wanted].key)}"]`);
    if (!element) {
      log.current.scrollTo(0, list.current.getItemOffset(wanted));
      return false;
    }
    const match = matchesIn(element, words).find((range) => range.getClientRects().length > 0);
    const { top } = (match ?? element).getBoundingClientRect();
    log.current.scrollBy(0, top + offset - log.current.getBoundingClientRect().top);
    return (
      element.checkVisibility({ visibilityProperty: true }) &&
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
    return () => cancelAnimationFrame(request);
  }, [aim]);
}
