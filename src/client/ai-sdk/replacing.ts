import { hasCode } from '../../shared/errors.ts';
import type { PendingPrompt } from '../../shared/model.ts';
import type { Session } from '../api.ts';
import { isStuck } from './state.ts';

/**
 * Runs `replace`, and drops the prompts that wait behind the row or pending prompt `id`, as the SDK
 * drops all that follows an edit. They are only held until the edit is saved, in case it cannot be.
 */
export async function replacing(
  session: Session,
  id: string,
  replace: () => Promise<void>,
): Promise<void> {
  const { pending } = session.getSnapshot();
  const behind = pending.slice(pending.findIndex((prompt) => prompt.id === id) + 1);
  // One that stays will run first, and the Host will then refuse the edit. So none is given up.
  if (!behind.every(canBeDropped)) return replace();
  const releases: (() => void)[] = [];
  try {
    for (const prompt of behind) releases.push(await session.hold(prompt.id));
    await replace();
    // The last goes first, since dropping one that has failed lets those behind it leave.
    for (const prompt of behind.toReversed()) {
      await session.discard(prompt.id).catch((error: unknown) => {
        // With this code, another tab has dropped it.
        if (!hasCode(error, 'not-pending')) throw error;
      });
    }
  } finally {
    for (const release of releases) release();
  }
}

/** Not if the Host has it, nor while a tab edits it. */
function canBeDropped(prompt: PendingPrompt): boolean {
  return prompt.state === 'waiting' || isStuck(prompt);
}
