// A prompt in the outbox, and the pure decisions about it.

import type { ErrorInfo } from '../../shared/errors.ts';
import type { PendingPrompt } from '../../shared/model.ts';
import type { StoredPrompt } from '../storage/outbox-store.ts';

export interface Entry {
  /** Replaced, never changed. `sending` means that an attempt may have reached the Host. */
  record: StoredPrompt;
  /** `saving` while a prompt that could not be saved at first is being written. */
  saved: boolean | 'saving';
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

export function isHeld({ holds }: StoredPrompt): boolean {
  return holds !== undefined && holds.length > 0;
}

/** One whose row was seen has had its place in the order, and that row hides it from the user. */
function holdsThoseBehind({ record, rowSeen }: Entry): boolean {
  if (record.state === 'waiting') return isHeld(record);
  return (record.state === 'uncertain' && !rowSeen) || record.state === 'rejected';
}

/** Whether any prompt of a session will move without the user. */
export function isOnItsWay(lane: readonly Entry[]): boolean {
  const first = lane.find((entry) => entry.record.state === 'waiting' || holdsThoseBehind(entry));
  return (first !== undefined && !holdsThoseBehind(first)) || lane.some(isWithHost);
}

/** What to do next for a session's prompts, in order, under the follow whose signal is given. */
export function nextStep(lane: readonly Entry[], follow: AbortSignal): Step | undefined {
  let held = false;
  for (const entry of lane) {
    const { state } = entry.record;
    if (state === 'waiting') {
      if (!held && !isHeld(entry.record)) return { type: 'send', entry };
    } else if (state === 'sending' || (state !== 'rejected' && entry.checkedUnder !== follow)) {
      return { type: 'look-up', entry };
    }
    held ||= holdsThoseBehind(entry);
  }
  return undefined;
}

/** What a prompt waits for, in words. `obstacle` is what stops the whole session, if anything. */
export function reasonFor(entry: Entry, lane: readonly Entry[], obstacle?: string): string {
  const { state, error } = entry.record;
  if (state === 'sending') return obstacle ?? "It waits for the Host's answer.";
  if (state === 'accepted') return 'The Host has it, and has yet to show it.';
  if (state === 'queued') return "It waits in the Host's queue.";
  if (state !== 'waiting')
    return `It waits for you to retry or discard it. ${error?.message ?? ''}`.trim();
  if (isHeld(entry.record)) return 'A tab is editing it.';
  const blocked = lane.slice(0, lane.indexOf(entry)).some(holdsThoseBehind);
  if (blocked) return 'An earlier prompt of its session waits for you.';
  return obstacle ?? error?.message ?? 'It is about to leave.';
}

export function inState(record: StoredPrompt, state: State, error?: ErrorInfo): StoredPrompt {
  const neverArrived = state === 'waiting' || state === 'rejected';
  return { ...record, state, error, route: neverArrived ? undefined : record.route };
}

/**
 * The user's retry. It keeps its id where that is safe or helps: if the first attempt did nothing,
 * or if the Host deduplicates. Otherwise both could arrive, and two rows would claim one prompt.
 */
export function retried(held: StoredPrompt, newId: string): StoredPrompt {
  const record = { ...held, holds: undefined };
  if (record.state === 'rejected') return inState(record, 'waiting');
  if (record.state === 'uncertain' && record.route?.deduplicates) return inState(record, 'sending');
  return { ...inState(record, 'waiting'), id: newId };
}

const views = new WeakMap<StoredPrompt, PendingPrompt>();

/** One object for each record, so that a long queue is not compared anew at every change. */
export function toPending({ record, saved }: Entry): PendingPrompt {
  const { id, parts, options, state, error } = record;
  const known = views.get(record);
  if (known?.saved === (saved === true)) return known;
  const held = isHeld(record) || undefined;
  const view = { id, renderKey: id, parts, options, state, saved: saved === true, held, error };
  views.set(record, view);
  return view;
}
