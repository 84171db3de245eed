import { createHash } from 'node:crypto';
import type { SessionSummary } from '../../../src/worker/connection/contract.ts';

const GROUPS = 256;
/** An answer ends after this, so a list that is cut off on a slow link goes on from where it was. */
const ANSWER_CHARS = 512 * 1024;

export interface ListChanges {
  /** By group. One that has become empty has no sessions. */
  readonly groups: Record<string, { digest: string; sessions: SessionSummary[] }>;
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
  let chars = 0;
  for (const [index, sessions] of all.entries()) {
    if (sessions.length === 0 && known[index] === undefined) continue;
    const text = JSON.stringify(sessions);
    const digest = createHash('sha256').update(text).digest('base64url').slice(0, 12);
    if (digest === known[index]) continue;
    if (chars > ANSWER_CHARS) return { groups, more: true };
    chars += text.length;
    groups[index] = { digest, sessions };
  }
  return { groups, more: false };
}

function groupOf(id: string): number {
  let sum = 0;
  for (let i = 0; i < id.length; i++) sum = (sum * 31 + id.charCodeAt(i)) % 65_521;
  return sum % GROUPS;
}
