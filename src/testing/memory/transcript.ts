import { ThroughlineError } from '../../shared/errors.ts';
import type { HostRow } from '../../shared/model.ts';
import type { Page, PageRequest, RowEvent } from '../../worker/connection/contract.ts';
import type { RowContent } from './api.ts';

const KEY_DIGITS = 12;

/** Copies, so that a caller who goes on changing its object cannot change a delivered row. */
function fields(content: RowContent): Exclude<RowContent, string> {
  return typeof content === 'string'
    ? { parts: [{ type: 'text', text: content }] }
    : structuredClone(content);
}

export class MemoryTranscript {
  /** In key order, since keys only grow and an edit keeps a row's place. */
  readonly #rows = new Map<string, HostRow>();
  readonly #emit: (event: RowEvent) => void;
  #clock = 0;

  constructor(emit: (event: RowEvent) => void) {
    this.#emit = emit;
  }

  get rows(): HostRow[] {
    return [...this.#rows.values()];
  }

  has(id: string): boolean {
    return this.#rows.has(id);
  }

  append(content: RowContent): HostRow {
    const version = ++this.#clock;
    const key = String(version).padStart(KEY_DIGITS, '0');
    const given = { role: 'agent', parts: [], time: Date.now(), ...fields(content) };
    return this.#put({ ...given, id: `row-${version}`, key, version });
  }

  edit(id: string, content: RowContent): HostRow {
    const row = this.#get(id);
    return this.#put({ ...row, ...fields(content), id, key: row.key, version: ++this.#clock });
  }

  remove(id: string): void {
    this.#rows.delete(this.#get(id).id);
    this.#emit({ type: 'remove', id });
  }

  page({ cursor, limit }: PageRequest): Page {
    const below = this.rows.filter((row) => cursor === undefined || row.key < cursor);
    const rows = below.slice(-limit);
    return rows[0] && below.length > rows.length ? { rows, older: rows[0].key } : { rows };
  }

  #get(id: string): HostRow {
    const row = this.#rows.get(id);
    if (!row) throw new ThroughlineError('invalid', `The session has no row ${id}.`);
    return row;
  }

  #put(row: HostRow): HostRow {
    this.#rows.set(row.id, row);
    this.#emit({ type: 'upsert', row });
    return row;
  }
}
