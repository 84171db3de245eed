import type { SessionListRow } from 'throughline';

export interface Nested {
  readonly row: SessionListRow;
  readonly depth: number;
}

/** Puts each subagent under its parent. Every row appears once, whatever its `parentId` says. */
export function nest(rows: readonly SessionListRow[]): Nested[] {
  const ids = new Set(rows.map((row) => row.id));
  const children = new Map<string, SessionListRow[]>();
  const roots: SessionListRow[] = [];
  for (const row of rows) {
    if (row.parentId === undefined || !ids.has(row.parentId)) roots.push(row);
    else if (children.has(row.parentId)) children.get(row.parentId)?.push(row);
    else children.set(row.parentId, [row]);
  }

  const entries: Nested[] = [];
  function place(row: SessionListRow, depth: number): void {
    if (!ids.delete(row.id)) return;
    entries.push({ row, depth });
    for (const child of children.get(row.id) ?? []) place(child, depth + 1);
  }
  for (const row of roots) place(row, 0);
  // Rows that are their own ancestors are under no root.
  if (ids.size > 0) for (const row of rows) place(row, 0);
  return entries;
}
