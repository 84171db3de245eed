import type { Json } from '../../../src/shared/model.ts';
import type { SessionSummary } from '../../../src/worker/connection/contract.ts';
import {
  digestOf,
  inGroups,
  withProjections,
} from '../../../src/worker/hosts/embedded/protocol.ts';

/** An answer ends after this, so a list that is cut off on a slow link goes on from where it was. */
const ANSWER_CHARS = 512 * 1024;

export interface ListChanges {
  /** By group. One that has become empty has no sessions. */
  readonly groups: Record<string, SessionSummary[]>;
  /** A projection's `value` is an index into these: most sessions share their settings and commands. */
  readonly values: readonly Json[];
  readonly more: boolean;
}

/** Splits a list into groups, and answers with those whose digest the client lacks. */
export function listChanges(
  list: readonly SessionSummary[],
  known: Readonly<Record<string, string>>,
): ListChanges {
  const all = inGroups(list);
  const groups: ListChanges['groups'] = Object.create(null);
  const values: Json[] = [];
  const indexes = new Map<string, number>();
  let chars = 0;

  function indexOf(value: Json): number {
    const text = JSON.stringify(value);
    const index = indexes.get(text) ?? values.push(value) - 1;
    if (!indexes.has(text)) chars += text.length;
    indexes.set(text, index);
    return index;
  }

  for (const name of Object.keys(known))
    if (!all.has(name) && known[name] !== digestOf([])) groups[name] = [];
  for (const [name, sessions] of all) {
    if (digestOf(sessions) === known[name]) continue;
    if (chars > ANSWER_CHARS) return { groups, values, more: true };
    groups[name] = sessions.map((one) => withProjections(one, indexOf));
    chars += JSON.stringify(groups[name]).length;
  }
  return { groups, values, more: false };
}
