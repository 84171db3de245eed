import type { Session } from '../api.ts';
import { isStuck } from './state.ts';

/**
 * Runs `replace`, and drops the prompts that wait behind the row or pending prompt `id`, as the SDK
 * drops all that follows an edit. They are only held until then, so a refused edit loses no text.
 */
export async function replacing(
  session: Session,
  id: string,
  replace: () => Promise<void>,
): Promise<void> {
  const { pending } = session.getSnapshot();
  const behind = pending
    .slice(pending.findIndex((prompt) => prompt.id === id) + 1)
    .filter((prompt) => prompt.state === 'waiting' || isStuck(prompt));
  const releases: (() => void)[] = [];
  try {
    for (const prompt of behind) releases.push(await session.hold(prompt.id));
    await replace();
    // The last goes first, since dropping one that has failed lets those behind it leave.
    for (const prompt of behind.toReversed()) await session.discard(prompt.id);
  } finally {
    for (const release of releases) release();
  }
}
