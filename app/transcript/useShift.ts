import { useLayoutEffect, useState } from 'react';
import { type Item, withNewStart } from './items.ts';

/**
 * The virtual list keeps its place through a change at its start (`shift`) or at its end, but not
 * through both at once, as when a page arrives during a stream. So the start changes first, and the
 * rest in a second render before the browser paints.
 */
export function useShift(items: readonly Item[]): { data: readonly Item[]; shift: boolean } {
  const [shown, setShown] = useState({ source: items, data: items, shift: false });

  if (shown.source !== items) {
    const shifted = withNewStart(shown.data, items);
    setShown({ source: items, data: shifted ?? items, shift: shifted !== undefined });
  }
  useLayoutEffect(() => {
    // oxlint-disable-next-line react/set-state-in-effect -- the second render is the point
    if (shown.shift) setShown({ source: shown.source, data: shown.source, shift: false });
  }, [shown]);

  return shown;
}
