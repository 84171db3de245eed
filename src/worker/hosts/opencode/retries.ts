import * as v from 'valibot';
import type { Part } from '../../../shared/model.ts';

const Retry = v.object({ type: v.literal('retry'), message: v.string(), next: v.number() });

/** While OpenCode waits to call the model again, only the session's status says why. */
export function retryNotice(status: unknown): Part | undefined {
  if (!v.is(Retry, status)) return undefined;
  const next = new Date(status.next);
  const today = next.toDateString() === new Date().toDateString();
  const when = today ? next.toLocaleTimeString() : next.toLocaleString();
  const cause = status.message.replace(/\.$/, '');
  return { type: 'notice', level: 'warning', text: `${cause}. OpenCode tries again at ${when}.` };
}
