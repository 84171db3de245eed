import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { HostRow } from '../../../src/shared/model.ts';
import type { Page, RowEvent } from '../../../src/worker/connection/contract.ts';

/** Keys are this far apart, which leaves room for rows that commit late. */
const STRIDE = 4;

interface LogTraits {
  readonly versions: boolean;
  readonly fragileCursors: boolean;
}

/** One session's rows on the model Host. A row's `data` counts its edits, with or without versions. */
export class Log {
  rows: HostRow[] = [];
  /**
   * Rows that honest evidence can lack: those that appeared below a key already in use, and those
   * whose frame was lost while later ones arrived.
   */
  readonly elusive = new Set<string>();

  readonly #name: string;
  readonly #traits: LogTraits;
  readonly #emit: (event: RowEvent) => void;
  readonly #usedKeys = new Set<number>();
  #head = 0;
  #highestEver = 0;
  #count = 0;

  constructor(name: string, traits: LogTraits, emit: (event: RowEvent) => void) {
    this.#name = name;
    this.#traits = traits;
    this.#emit = emit;
  }

  append(fields?: Partial<HostRow>): HostRow {
    return this.#insert((this.#head += STRIDE), fields);
  }

  /** Commits a row just below the one at `index`, if a key is free there. */
  commitLate(index: number): void {
    const key = Number(this.rows[index]?.key) - 1;
    if (key > 0 && !this.#usedKeys.has(key)) this.#insert(key);
  }

  edit(id: string | undefined, fields?: Partial<HostRow>): void {
    const index = this.rows.findLastIndex((row) => row.id === id);
    if (index < 0) return;
    const old = this.rows[index];
    const data = (old.data as number) + 1;
    const parts = old.promptId ? old.parts : [{ type: 'text' as const, text: 'x'.repeat(data) }];
    const row = { ...old, parts, data, version: this.#version(data), ...fields };
    this.rows[index] = row;
    this.#emit({ type: 'upsert', row });
  }

  remove(id: string | undefined): void {
    const index = this.rows.findLastIndex((row) => row.id === id);
    if (index < 0) return;
    this.rows.splice(index, 1);
    this.#emit({ type: 'remove', id: id! });
  }

  /** A crash takes the newest rows without a word, and their keys are used again. */
  truncate(length: number): void {
    this.rows.length = Math.min(this.rows.length, Math.max(0, length));
    this.#head = Math.ceil(Number(this.rows.at(-1)?.key ?? 0) / STRIDE) * STRIDE;
  }

  page(cursor: string | undefined, limit: number): Page {
    const below = cursor === undefined ? this.rows : this.rows.filter(({ key }) => key < cursor);
    const refused =
      cursor !== undefined &&
      this.#traits.fragileCursors &&
      this.rows[below.length]?.key !== cursor;
    if (refused) throw new ThroughlineError('bad-cursor', 'The row of that cursor is deleted.');
    const rows = below.slice(-limit);
    // Like many Hosts, it learns that a full page was the last only when asked for the next.
    return { rows, older: rows.length === limit ? rows[0].key : undefined };
  }

  #insert(key: number, fields?: Partial<HostRow>): HostRow {
    const row: HostRow = {
      id: `${this.#name}r${++this.#count}`,
      key: String(key).padStart(5, '0'),
      version: this.#version(1),
      role: 'agent',
      parts: [{ type: 'text', text: 'x' }],
      time: 0,
      data: 1,
      ...fields,
    };
    if (key <= this.#highestEver) this.elusive.add(row.id);
    this.#highestEver = Math.max(this.#highestEver, key);
    this.#usedKeys.add(key);
    this.rows.splice(this.rows.findLastIndex((other) => other.key < row.key) + 1, 0, row);
    this.#emit({ type: 'upsert', row });
    return row;
  }

  #version(edits: number): number | undefined {
    return this.#traits.versions ? edits : undefined;
  }
}

export function showRow({ id, key, data }: HostRow): string {
  return `${id}@${Number(key)}${data === 1 ? '' : `v${data as number}`}`;
}

export function showRows(rows: readonly HostRow[]): string {
  const shown = rows.map(showRow);
  if (shown.length > 24) shown.splice(4, shown.length - 12, `…${shown.length - 12} more…`);
  return `[${shown.join(' ')}]`;
}
