// What follows for a session's other operations when the Host lacks the session.

import type { ErrorInfo } from '../../shared/errors.ts';
import { inState, isPrompt, isUntried, isWithHost, promptsIn, refusedIn } from './entry.ts';
import type { Operations } from './operations.ts';

/** Its prompts stop, and keep their text. */
export function stopPrompts(operations: Operations, sessionId: string, error: ErrorInfo): void {
  for (const entry of promptsIn(operations.lane(sessionId))) {
    if (isUntried(entry)) operations.note(entry, inState(entry.record, 'rejected', error));
    else if (isWithHost(entry)) operations.note(entry, inState(entry.record, 'uncertain', error));
  }
}

/**
 * Stops the prompts of a session that the Host refused to create. Drops a refused errand that no list
 * row is left to show: a creation with no prompts, or a change to a session that is gone.
 */
export function settleRefusals(operations: Operations, sessionId: string): void {
  const lane = operations.lane(sessionId);
  const creation = refusedIn(lane, 'create');
  if (creation) stopPrompts(operations, sessionId, creation.record.error!);
  for (const entry of lane) {
    const { kind, state, error } = entry.record;
    const hasNoRow = kind === 'create' ? !lane.some(isPrompt) : kind && error?.code === 'gone';
    if (state === 'rejected' && hasNoRow) operations.note(entry, undefined);
  }
}
