import { useEffect, useState } from 'react';
import type { Item } from './items.ts';

/** Past this, keeping every selected row drawn would cost more than the selection is worth. */
const MAX_KEPT = 300;

function itemAround(node: Node | null): string | undefined {
  const element = node instanceof Element ? node : node?.parentElement;
  return element?.closest<HTMLElement>('[data-item]')?.dataset.item;
}

/** The indexes of the items that the selection spans. It would shrink if one left the page. */
export function useSelected(items: readonly Item[]): number[] {
  const [anchor, setAnchor] = useState<string>();
  const [focus, setFocus] = useState<string>();
  useEffect(() => {
    function note(): void {
      const selection = getSelection();
      const selected = selection && !selection.isCollapsed;
      setAnchor(selected ? itemAround(selection.anchorNode) : undefined);
      setFocus(selected ? itemAround(selection.focusNode) : undefined);
    }
    document.addEventListener('selectionchange', note);
    return () => document.removeEventListener('selectionchange', note);
  }, []);

  if (anchor === undefined && focus === undefined) return [];
  const ends = items.flatMap(({ key }, index) => (key === anchor || key === focus ? index : []));
  const [first = 0, last = first] = ends;
  const length = Math.min(last - first + 1, MAX_KEPT);
  return ends.length === 0 ? [] : Array.from({ length }, (_, step) => first + step);
}
