import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { HostRow } from '../../../src/shared/model.ts';
import type { Changes, KeyPage, Page, RowEvent } from '../../../src/worker/connection/contract.ts';

/** Keys are this far apart, which leaves room for rows that commit late. */
const STRIDE = 4;

/** Every row but a prompt's has it, so a search for it finds them all. */
export const AGENT_WORD = 'word';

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
  /** Whether it has ever lost rows and used their keys again. */
  forked = false;

  readonly #name: string;
  readonly #traits: LogTraits;
  readonly #emit: (event: RowEvent) => void;
  readonly #usedKeys = new Set<number>();
  /** The key of each change since the last restore. */
  #changed: string[] = [];
  #restores = 0;
  #head = 0;
  #highestEver = 0;
  #count = 0;

  constructor(name: string, traits: LogTraits, emit: (event: RowEvent) => void) {
    this.#name = name;
    this.#traits = traits;
    this.#emit = emit;
  }

  /** Stands for the rows as they are now. */
  get token(): string {
    return `${this.#restores}.${this.#changed.length}`;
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
    const parts = old.promptId ? old.parts : agentParts(data);
    const row = { ...old, parts, data, version: this.#version(data), ...fields };
    this.rows[index] = row;
    this.#changed.push(row.key);
    this.#emit({ type: 'upsert', row });
  }

  remove(id: string | undefined): void {
    const index = this.rows.findLastIndex((row) => row.id === id);
    if (index < 0) return;
    this.#changed.push(this.rows.splice(index, 1)[0].key);
    this.#emit({ type: 'remove', id: id! });
  }

  /** A crash takes the newest rows without a word, and their keys are used again. */
  truncate(length: number): void {
    const [first] = this.rows.splice(Math.max(0, length));
    if (first) this.#changed.push(first.key);
    this.#head = Math.ceil(Number(this.rows.at(-1)?.key ?? 0) / STRIDE) * STRIDE;
  }

  /** Goes back to its first `length` rows, and grows other rows on the keys of those that it lost. */
  restore(length: number): { lost: HostRow[]; grown: HostRow[] } {
    const lost = this.rows.splice(length);
    this.#restores++;
    this.#changed = [];
    return { lost, grown: lost.map(({ key }) => this.#insert(Number(key))) };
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

  pageAt(key: string, before: number, after: number): KeyPage {
    const index = this.rows.findLastIndex((row) => row.key < key) + 1;
    return {
      rows: this.rows.slice(Math.max(0, index - before), index + after),
      hasOlder: index > before,
      hasNewer: index + after < this.rows.length,
    };
  }

  changes(since: string | undefined, limit: number): Changes {
    const [restores, count] = since?.split('.').map(Number) ?? [];
    const changedFrom =
      restores === this.#restores
        ? this.#changed.slice(count).reduce(lower, keyText(this.#highestEver + 1))
        : '';
    const rows = this.rows.filter(({ key }) => key >= changedFrom);
    return {
      token: this.token,
      changedFrom,
      rows: rows.slice(-limit),
      partial: rows.length > limit,
    };
  }

  #insert(key: number, fields?: Partial<HostRow>): HostRow {
    const row: HostRow = {
      id: `${this.#name}r${++this.#count}`,
      key: keyText(key),
      version: this.#version(1),
      role: 'agent',
      parts: agentParts(1),
      time: key,
      data: 1,
      ...fields,
    };
    if (key <= this.#highestEver) this.elusive.add(row.id);
    this.#highestEver = Math.max(this.#highestEver, key);
    this.forked ||= this.#usedKeys.has(key);
    this.#usedKeys.add(key);
    this.#changed.push(row.key);
    this.rows.splice(this.rows.findLastIndex((other) => other.key < row.key) + 1, 0, row);
    this.#emit({ type: 'upsert', row });
    return row;
  }

  #version(edits: number): number | undefined {
    return this.#traits.versions ? edits : undefined;
  }
}

function agentParts(edits: number): HostRow['parts'] {
  return [{ type: 'text', text: `${AGENT_WORD} ${'x'.repeat(edits)}` }];
}

function keyText(key: number): string {
  return String(key).padStart(5, '0');
}

function lower(first: string, second: string): string {
  return first < second ? first : second;
}

export function showRow({ id, key, data }: HostRow): string {
  return `${id}@${Number(key)}${data === 1 ? '' : `v${data as number}`}`;
}

export function showRows(rows: readonly HostRow[]): string {
  const shown = rows.map(showRow);
  if (shown.length > 24) shown.splice(4, shown.length - 12, `…${shown.length - 12} more…`);
  return `[${shown.join(' ')}]`;
}
