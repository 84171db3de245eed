// Where in a transcript the reader is. A row's key survives paging, folding and a change of width,
// as a scroll position does not.
import { readJson, writeLocal } from '../local.ts';

export interface ScrollPlace {
  readonly key: string;
  /** How far the top of the view is below the top of that row, in pixels. */
  readonly offset: number;
  /** Whether the row has to be unfolded, if it lies in a run of tool calls. */
  readonly unfold?: boolean;
}

/** Each tab has its own places, and keeps them through a reload. */
export const readPlace = (name: string): ScrollPlace | undefined =>
  readJson(name, 'sessionStorage');

export function savePlace(name: string, place: ScrollPlace | undefined): void {
  writeLocal(name, place ? JSON.stringify(place) : '', 'sessionStorage');
}

/** The place at the top of the view, from the items that are drawn. */
export function placeIn(log: HTMLElement): ScrollPlace | undefined {
  const { top } = log.getBoundingClientRect();
  const items = [...log.querySelectorAll<HTMLElement>('[data-key]')];
  const item = items.find((one) => one.getBoundingClientRect().bottom > top + 1) ?? items.at(-1);
  const key = item?.dataset.key;
  if (!item || !key) return undefined;
  return { key, offset: top - item.getBoundingClientRect().top, unfold: 'step' in item.dataset };
}
