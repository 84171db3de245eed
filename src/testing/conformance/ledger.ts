import { canonical } from '../../shared/canonical.ts';
import type { HostRow } from '../../shared/model.ts';
import type { Page, SessionSummary } from '../../worker/connection/contract.ts';
import { assert, assertEqual, isJson } from './assert.ts';

const isName = (value: unknown) => typeof value === 'string' && value !== '';

/** Checks all that an adapter hands over during a case against all that it handed over before. */
export class Ledger {
  readonly #handed: [value: unknown, asHanded: string][] = [];
  readonly #byId = new Map<string, HostRow>();
  readonly #byKey = new Map<string, HostRow>();

  value<T>(value: T): T {
    assert(isJson(value), `An adapter must hand over plain JSON, unlike ${canonical(value)}`);
    this.#handed.push([value, canonical(value)]);
    return value;
  }

  summary(summary: SessionSummary): SessionSummary {
    const { id, blank, running, updatedAt } = this.value(summary);
    assert(
      isName(id) && [blank, running].every((flag) => typeof flag === 'boolean') && updatedAt >= 0,
      `A summary needs id, blank, running and updatedAt: ${canonical(summary)}`,
    );
    return summary;
  }

  row(sessionId: string, row: HostRow): void {
    const { id, key, role, parts, time } = this.value(row);
    assert(
      [id, key, role].every(isName) && Array.isArray(parts) && Number.isFinite(time),
      `A row needs id, key, role, parts and time: ${canonical(row)}`,
    );
    assert(role !== 'assistant', 'The role of the agent’s rows is "agent", not "assistant".');
    const [idSlot, keySlot] = [canonical([sessionId, id]), canonical([sessionId, key])];
    const earlier = this.#byId.get(idSlot) ?? row;
    assertEqual(key, earlier.key, `The key of row ${id} changed.`);
    assertEqual(role, earlier.role, `The id ${id} was reused for another row.`);
    assertEqual(id, (this.#byKey.get(keySlot) ?? row).id, `Two rows share the key ${key}.`);
    this.#byId.set(idSlot, row);
    this.#byKey.set(keySlot, row);
  }

  page(sessionId: string, page: Page): Page {
    const { rows, older } = this.value(page);
    for (const row of rows) this.row(sessionId, row);
    assertAscending(rows, 'A page must ascend by key');
    assert(rows.length > 0 || older === undefined, 'An empty page must have no older cursor.');
    return page;
  }

  assertUnchanged(): void {
    for (const [value, asHanded] of this.#handed) {
      assert(
        canonical(value) === asHanded,
        `The adapter changed ${asHanded} after handing it over.`,
      );
    }
  }
}

export function assertAscending(rows: readonly HostRow[], message: string): void {
  rows.forEach(({ key }, index) => {
    const before = rows[index - 1]?.key ?? '';
    assert(before < key, `${message}, but ${key} follows ${before}.`);
  });
}

export function isOlder(row: HostRow, than: HostRow | undefined): boolean {
  return row.version !== undefined && than?.version !== undefined && row.version < than.version;
}
