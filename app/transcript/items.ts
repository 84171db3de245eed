import type { Part, PendingPrompt, Row } from 'throughline';

/** One entry of the virtual list. */
export type Item =
  | { readonly type: 'row'; readonly key: string; readonly row: Row; readonly step: boolean }
  | { readonly type: 'pending'; readonly key: string; readonly prompt: PendingPrompt }
  | { readonly type: 'activity'; readonly key: string; readonly rows: Row[]; open: boolean };

/** The key of the first row that an item shows. A pending prompt has none yet. */
export function keyOf(item: Item): string | undefined {
  return item.type === 'pending' ? undefined : (item.type === 'row' ? item.row : item.rows[0])?.key;
}

const isBlank = (part: Part): boolean => part.type === 'text' && !/\S/.test(part.text);

/** A prompt of the user's, and not another session's. */
export const isOwnPrompt = (row: Row): boolean => row.role === 'user' && !row.sender;

/** A prompt or an answer: what paging up looks for. */
export function isMessage(row: Row): boolean {
  return row.role === 'user' || row.parts.some((part) => part.type === 'text' && !isBlank(part));
}

const ALWAYS_SHOWN = new Set(['notice', 'placeholder', 'plan', 'file', 'source']);

function isFoldable(row: Row): boolean {
  return !isMessage(row) && !row.sender && !row.parts.some(({ type }) => ALWAYS_SHOWN.has(type));
}

/** Folds each run of tool calls and reasoning, unless `unfolded` has the id of one of its rows. */
export function toItems(
  rows: readonly Row[],
  pending: readonly PendingPrompt[],
  unfolded: ReadonlySet<string>,
): Item[] {
  const items: Item[] = [];
  let run: Row[] = [];

  function endRun(): void {
    if (!run[0]) return;
    const open = run.some((row) => unfolded.has(row.id));
    items.push({ type: 'activity', key: `activity:${run[0].id}`, rows: run, open });
    if (open)
      for (const row of run) items.push({ type: 'row', key: row.renderKey, row, step: true });
    run = [];
  }

  for (const row of rows) {
    // A row that is still empty may become an answer, so it starts no run.
    if (isFoldable(row) && (run.length > 0 || !row.parts.every(isBlank))) {
      run.push(row);
    } else {
      endRun();
      items.push({ type: 'row', key: row.renderKey, row, step: false });
    }
  }
  endRun();
  for (const prompt of pending) items.push({ type: 'pending', key: prompt.renderKey, prompt });
  return items;
}

/** `before` with only its start brought up to date, or undefined if that moves nothing. */
export function withNewStart(before: readonly Item[], after: readonly Item[]): Item[] | undefined {
  if (before[0]?.key === after[0]?.key) return undefined;
  const places = new Map(after.map(({ key }, index) => [key, index]));
  const from = before.findIndex(({ key }) => places.has(key));
  const to = places.get(before[from]?.key ?? '');
  if (to === undefined || to === from) return undefined;
  const rest = before.slice(from).filter(({ key }) => (places.get(key) ?? to) >= to);
  return [...after.slice(0, to), ...rest];
}
