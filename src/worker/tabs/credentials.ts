import { ignore } from '../../shared/async.ts';
import { deadline, type Runtime } from '../../shared/runtime.ts';
import type { Tab } from './tab.ts';

const ANSWER_LIMIT_MS = 5000;

/**
 * Asks one tab at a time, so that a token is refreshed once. A tab that is frozen, fails or has no
 * token goes to the back of `tabs`, and the next is asked.
 */
export async function askForCredentials(
  tabs: Set<Tab>,
  runtime: Runtime,
): Promise<string | undefined> {
  for (const tab of Array.from(tabs)) {
    if (!tabs.has(tab)) continue;
    const asking = deadline(runtime, tab.remote.credentials(), ANSWER_LIMIT_MS, 'A tab');
    const token = await asking.catch(ignore);
    if (token) return token;
    if (tabs.delete(tab)) tabs.add(tab);
  }
  return undefined;
}
