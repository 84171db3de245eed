import { ignore } from '../../shared/async.ts';
import { deadline, type Runtime } from '../../shared/runtime.ts';
import type { Tab } from './tab.ts';

const ANSWER_LIMIT_MS = 5000;
/** With nobody left to ask, a slow refresh may take most of the time allowed for connecting. */
const LAST_ANSWER_LIMIT_MS = 14_000;

/**
 * Asks one tab at a time, so that a token is refreshed once. A tab that is frozen, fails or has no
 * token goes to the back of `tabs`, and the next is asked.
 */
export async function askForCredentials(
  tabs: Set<Tab>,
  runtime: Runtime,
): Promise<string | undefined> {
  const inTurn = Array.from(tabs);
  for (const tab of inTurn) {
    if (!tabs.has(tab)) continue;
    const limitMs = tab === inTurn.at(-1) ? LAST_ANSWER_LIMIT_MS : ANSWER_LIMIT_MS;
    const asking = deadline(runtime, tab.remote.credentials(), limitMs, 'A tab');
    // A tab that fails or is silent counts as one without a token.
    const token = await asking.catch(ignore);
    if (token) return token;
    if (tabs.delete(tab)) tabs.add(tab);
  }
  return undefined;
}

/** The user may have just signed in there, while the other tabs go on giving a stale token. */
export function askFirst(tabs: Set<Tab>, first: Tab): void {
  for (const tab of Array.from(tabs)) if (tab !== first && tabs.delete(tab)) tabs.add(tab);
}
