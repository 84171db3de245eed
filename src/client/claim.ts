import { abortable, childOf, onAbort } from '../shared/async.ts';
import type { Claim } from '../shared/protocol.ts';
import type { Calls } from './calls.ts';
import type { Link, LinkOptions } from './link/link.ts';

export interface ClaimTools {
  readonly link: Link;
  readonly calls: Calls;
  readonly options: Pick<LinkOptions, 'locks' | 'scope'>;
}

/**
 * The worker keeps the line, and knows whether the request still waits. A Web Lock, where there are
 * any, keeps the other tabs out of that line, so that the claim also outlives the worker.
 */
export async function claimRequest(
  claim: Claim,
  { link, calls, options: { locks, scope } }: ClaimTools,
  given: AbortSignal | undefined,
): Promise<boolean> {
  const pinned = calls.forShownIdentity();
  const claiming = childOf(link.signal);
  const { signal } = claiming;
  onAbort(
    signal,
    onAbort(given, () => claiming.abort()),
  );
  const name = JSON.stringify([scope.account, claim.sessionId, claim.requestId]);
  try {
    await abortable(
      Promise.resolve(locks?.acquire(`throughline:claim:${name}`, { signal })),
      signal,
    );
    const inLine = pinned.repeating('joinLine', claim, signal);
    const turn = pinned.repeating('awaitTurn', claim, signal);
    // If standing in line fails, so does `turn`, or else the tab can no longer answer.
    void Promise.allSettled([inLine, turn]).then(() => claiming.abort());
    return await turn;
  } catch (error) {
    claiming.abort();
    throw error;
  }
}
