import { createHash } from 'node:crypto';
import type { Json } from '../../../src/shared/model.ts';
import type { SessionSummary } from '../../../src/worker/connection/contract.ts';
import { withProjections } from '../../../src/worker/hosts/embedded/protocol.ts';

const GROUPS = 256;
/** An answer ends after this, so a list that is cut off on a slow link goes on from where it was. */
const ANSWER_CHARS = 512 * 1024;

export interface ListChanges {
  /** By group. One that has become empty has no sessions. */
  readonly groups: Record<string, { digest: string; sessions: SessionSummary[] }>;
  /** A projection's `value` is an index into these: most sessions share their settings and commands. */
  readonly values: readonly Json[];
  readonly more: boolean;
}

/**
 * Splits a list into groups, and answers with those whose digest the client lacks. Digests are of
 * the content, so they hold on any node, and after a restored backup.
 */
export function listChanges(
  list: readonly SessionSummary[],
  known: Readonly<Record<string, string>>,
): ListChanges {
  const all = Array.from({ length: GROUPS }, (): SessionSummary[] => []);
  for (const summary of list) all[groupOf(summary.id)]?.push(summary);
  const groups: ListChanges['groups'] = {};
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

  for (const [index, sessions] of all.entries()) {
    if (sessions.length === 0 && known[index] === undefined) continue;
    const text = JSON.stringify(sessions);
    const digest = createHash('sha256').update(text).digest('base64url').slice(0, 12);
    if (digest === known[index]) continue;
    if (chars > ANSWER_CHARS) return { groups, values, more: true };
    const group = { digest, sessions: sessions.map((one) => withProjections(one, indexOf)) };
    chars += JSON.stringify(group).length;
    groups[index] = group;
  }
  return { groups, values, more: false };
}

function groupOf(id: string): number {
  let sum = 0;
  for (let i = 0; i < id.length; i++) sum = (sum * 31 + id.charCodeAt(i)) % 65_521;
  return sum % GROUPS;
}
