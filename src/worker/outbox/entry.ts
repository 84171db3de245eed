// A prompt in the outbox, and the pure decisions about it.

import type { ErrorInfo } from '../../shared/errors.ts';
import type { PendingPrompt } from '../../shared/model.ts';
import type { StoredPrompt } from '../storage/outbox-store.ts';

export interface Entry {
  /** Replaced, never changed. `sending` means that an attempt may have reached the Host. */
  record: StoredPrompt;
  readonly saved: boolean;
  /** Whether this worker has sent it, so that news of its arrival is a fresh acceptance. */
  attempted?: boolean;
  /** The Host has it on disk. It waits only for its row, so that the text never leaves the screen. */
  durable?: boolean;
  rowSeen?: boolean;
  /** The follow under which its state was last established. After a break it is looked up. */
  checkedUnder?: AbortSignal;
  failures: number;
}

export type Step = { readonly type: 'send' | 'look-up'; readonly entry: Entry };

type State = PendingPrompt['state'];

const WITH_HOST: readonly State[] = ['sending', 'accepted', 'queued'];
const KNOWN: readonly State[] = [...WITH_HOST, 'waiting', 'uncertain', 'rejected', 'lost'];

/** A state that only a later release knows is left to the user. */
export function readable(record: StoredPrompt): StoredPrompt {
  return KNOWN.includes(record.state) ? record : { ...record, state: 'uncertain' };
}

export function isWithHost({ record }: Entry): boolean {
  return WITH_HOST.includes(record.state);
}

export function isUnsent({ record }: Entry): boolean {
  return record.state !== 'accepted' && record.state !== 'queued';
}

/** One whose row was seen has had its place in the order, and that row hides it from the user. */
function holdsThoseBehind({ record, rowSeen }: Entry): boolean {
  return (record.state === 'uncertain' && !rowSeen) || record.state === 'rejected';
}

/** Whether any prompt of a session will move without the user. */
export function isOnItsWay(lane: readonly Entry[]): boolean {
  const first = lane.find((entry) => entry.record.state === 'waiting' || holdsThoseBehind(entry));
  return first?.record.state === 'waiting' || lane.some(isWithHost);
}

/** What to do next for a session's prompts, in order, under the follow whose signal is given. */
export function nextStep(lane: readonly Entry[], follow: AbortSignal): Step | undefined {
  let held = false;
  for (const entry of lane) {
    const { state } = entry.record;
    if (state === 'waiting') {
      if (!held) return { type: 'send', entry };
    } else if (state === 'sending' || (state !== 'rejected' && entry.checkedUnder !== follow)) {
      return { type: 'look-up', entry };
    }
    held ||= holdsThoseBehind(entry);
  }
  return undefined;
}

export function inState(record: StoredPrompt, state: State, error?: ErrorInfo): StoredPrompt {
  const neverArrived = state === 'waiting' || state === 'rejected';
  return { ...record, state, error, route: neverArrived ? undefined : record.route };
}

/**
 * The user's retry. It keeps its id where that is safe or helps: if the first attempt did nothing,
 * or if the Host deduplicates. Otherwise both could arrive, and two rows would claim one prompt.
 */
export function retried(record: StoredPrompt, newId: string): StoredPrompt {
  if (record.state === 'rejected') return inState(record, 'waiting');
  if (record.state === 'uncertain' && record.route?.deduplicates) return inState(record, 'sending');
  return { ...inState(record, 'waiting'), id: newId };
}

const views = new WeakMap<StoredPrompt, PendingPrompt>();

/** One object for each record, so that a long queue is not compared anew at every change. */
export function toPending({ record, saved }: Entry): PendingPrompt {
  const { id, parts, options, state, error } = record;
  const view = views.get(record) ?? { id, renderKey: id, parts, options, state, saved, error };
  views.set(record, view);
  return view;
}
