// An operation in the outbox, and the pure decisions about it. A lane is one session's, in order.

import { hasCode, type ErrorInfo } from '../../shared/errors.ts';
import type { PendingPrompt } from '../../shared/model.ts';
import { promptOf } from '../../shared/prompts.ts';
import type { Input } from '../../shared/protocol.ts';
import type { Errand, Operation, StoredPrompt } from '../storage/outbox-store.ts';

export interface OutboxEntry<Record extends Operation = Operation> {
  /** Replaced, never changed. `sending` means that an attempt may have reached the Host. */
  record: Record;
  /** Whether it is on disk. `saving` while an entry that was only in memory is being written. */
  saved: boolean | 'saving';
  /** Whether this worker, and not an earlier one, has sent it. */
  attempted?: boolean;
  /**
   * The Host has stored it. It stays pending until its row comes, so that its text always shows.
   */
  durable?: boolean;
  echoed?: boolean;
  /**
   * The signal of the follow during which its state was last confirmed. Under any other follow,
   * events may have been missed, so it is looked up.
   */
  checkedUnder?: AbortSignal;
  /** For a creation that the calls behind it do not wait for: the signal of the connection that has it. */
  leftOn?: AbortSignal;
  /** Set while its files are on their way. */
  upload?: { readonly bytes: number; readonly total: number; readonly stop: AbortController };
  failures: number;
}

export type PromptEntry = OutboxEntry<StoredPrompt>;
export type Lane = readonly OutboxEntry[];

export type Step =
  | { readonly type: 'send' | 'look-up'; readonly entry: PromptEntry }
  | { readonly type: 'errand'; readonly entry: OutboxEntry<Errand> };

type State = PendingPrompt['state'];

/** After this many errors of the Host for one operation, the user decides. */
const MAX_FAILURES = 5;

const WITH_HOST: readonly State[] = ['sending', 'accepted', 'queued'];
const KNOWN: readonly State[] = [...WITH_HOST, 'waiting', 'held', 'uncertain', 'rejected', 'lost'];
const KINDS: readonly unknown[] = [undefined, 'create', 'rename', 'delete'];

/** A state that only a later release knows is read as `uncertain`, so that the user decides. */
export function readable(record: Operation): Operation {
  return KNOWN.includes(record.state) ? record : { ...record, state: 'uncertain' };
}

export function isPrompt(entry: OutboxEntry): entry is PromptEntry {
  return entry.record.kind === undefined;
}

export function isWithHost({ record }: OutboxEntry): boolean {
  return WITH_HOST.includes(record.state);
}

export function isUnsent({ record }: OutboxEntry): boolean {
  return record.state !== 'accepted' && record.state !== 'queued';
}

/** Whether no attempt has been made, so that nothing can have reached the Host. */
export function isUntried({ record }: OutboxEntry): boolean {
  return record.state === 'waiting' || record.state === 'held';
}

/** The last errand of that kind which the Host has not refused. */
export function errandIn(lane: Lane, kind: Errand['kind']): Errand | undefined {
  const found = lane.findLast(({ record }) => record.kind === kind && record.state !== 'rejected');
  return found?.record as Errand | undefined;
}

export function refusedIn(lane: Lane, ...kinds: Errand['kind'][]): OutboxEntry<Errand> | undefined {
  return lane.findLast(
    (entry): entry is OutboxEntry<Errand> =>
      !isPrompt(entry) && entry.record.state === 'rejected' && kinds.includes(entry.record.kind!),
  );
}

/** The prompts that tabs show: none, if the session is being deleted. */
export function promptsIn(lane: Lane): PromptEntry[] {
  return errandIn(lane, 'delete') ? [] : lane.filter(isPrompt);
}

/** Whether it is an errand that the Host has yet to answer. */
export function isDue(entry: OutboxEntry): entry is OutboxEntry<Errand> {
  const { kind, state } = entry.record;
  return kind !== undefined && KINDS.includes(kind) && (state === 'waiting' || state === 'sending');
}

/**
 * Whether later prompts must wait for this entry. An uncertain prompt whose row was seen does not
 * block them: it has arrived, and its row hides it, so the user could not resolve it.
 */
function blocksThoseBehind(entry: OutboxEntry): boolean {
  // An operation of an unknown kind is from a later release. Prompts behind it wait for that one.
  if (!isPrompt(entry)) return !KINDS.includes(entry.record.kind);
  const { state } = entry.record;
  return (state === 'uncertain' && !entry.echoed) || state === 'rejected' || state === 'held';
}

/** Whether any prompt of a session will move without the user. */
export function isOnItsWay(lane: Lane): boolean {
  if (errandIn(lane, 'delete')) return false;
  const first = lane.find(
    (entry) => blocksThoseBehind(entry) || (isPrompt(entry) && entry.record.state === 'waiting'),
  );
  const leaves = first !== undefined && !blocksThoseBehind(first);
  return leaves || lane.some((entry) => isPrompt(entry) && isWithHost(entry));
}

/** Whether the Host has yet to create the session. */
export function awaitsCreation(lane: Lane): boolean {
  return lane[0]?.record.kind === 'create';
}

/** Whether a call that is made now reaches the Host after the session's creation. */
export function existsForHost(lane: Lane): boolean {
  return !awaitsCreation(lane) || isBeingCreated(lane);
}

function isBeingCreated(lane: Lane): boolean {
  return lane[0]?.leftOn?.aborted === false;
}

/** The present follow of a session. A first attempt can leave once it is asked for. */
export interface Following {
  readonly signal: AbortSignal;
  /** Whether the newest rows have been read, which looking for a prompt needs. */
  readonly isRead: boolean;
}

/**
 * What to do next for a session.
 * An errand waits for the prompts ahead of it that are moving, but not for one that needs the user.
 */
export function nextStep(lane: Lane, follow: Following | undefined): Step | undefined {
  const deleting = errandIn(lane, 'delete') !== undefined;
  let blocked = false;
  for (const entry of lane) {
    if (entry.leftOn?.aborted === false) continue;
    // Only a prompt may go behind a creation that has not been answered.
    if (isDue(entry)) return isBeingCreated(lane) ? undefined : { type: 'errand', entry };
    if (isPrompt(entry) && !deleting) {
      const { state } = entry.record;
      const unchecked =
        state !== 'rejected' && state !== 'held' && follow && entry.checkedUnder !== follow.signal;
      if (state === 'waiting') {
        if (!blocked) return follow && { type: 'send', entry };
      } else if (state === 'sending' || unchecked) {
        return follow?.isRead ? { type: 'look-up', entry } : undefined;
      }
    }
    blocked ||= blocksThoseBehind(entry);
  }
  return undefined;
}

/** What an operation waits for, in words. `obstacle` is what stops the whole session, if anything. */
export function reasonFor(entry: OutboxEntry, lane: Lane, obstacle?: string): string {
  const { state, error } = entry.record;
  if (state === 'sending') return obstacle ?? "It waits for the Host's answer.";
  if (state === 'accepted') return 'The Host has it, and has yet to show it.';
  if (state === 'queued') return "It waits in the Host's queue.";
  if (state === 'held') return 'It is held until you send, edit or discard it.';
  if (state !== 'waiting') return `It waits for you. ${error?.message ?? ''}`.trim();
  if (entry.upload) return 'Its files are being uploaded.';
  const blocked = isPrompt(entry) && lane.slice(0, lane.indexOf(entry)).some(blocksThoseBehind);
  if (blocked) return 'An earlier prompt of its session waits for you.';
  return obstacle ?? error?.message ?? 'It is about to leave.';
}

/** Whether to try again after this error. Most errors count towards the entry's `MAX_FAILURES`. */
export function isPassing(error: unknown, entry: OutboxEntry): boolean {
  return (
    hasCode(error, 'offline', 'needs-auth', 'busy', 'storage') || ++entry.failures < MAX_FAILURES
  );
}

export function inState<Record extends Operation>(
  record: Record,
  state: State,
  error?: ErrorInfo,
): Record {
  const neverArrived = state === 'waiting' || state === 'rejected';
  return { ...record, state, error, ...(neverArrived && { route: undefined }) };
}

/**
 * What the user's retry makes of a prompt. It keeps its id where that is safe or helps: if the first
 * attempt did nothing, or if the Host deduplicates. Otherwise both could arrive, and two rows would
 * claim one prompt. A replacement keeps its aim unless it is given another, since the rows that have
 * come meanwhile are not what the user agreed to drop.
 */
export function retried(record: StoredPrompt, retry: Input<'retry'>): StoredPrompt {
  const { edit, options = record.options, data = record.data, replaces = record.replaces } = retry;
  const same = !isRewrite(retry);
  if (same && record.state === 'uncertain' && record.route?.deduplicates) {
    return inState(record, 'sending');
  }
  return {
    ...inState(record, 'waiting'),
    id: same && ['waiting', 'held', 'rejected'].includes(record.state) ? record.id : retry.newId,
    holds: undefined,
    // Its files are uploaded again, since the Host may have dropped them.
    parts:
      edit ??
      record.parts.map((part) => (part.type === 'file' ? { ...part, ref: undefined } : part)),
    options,
    data,
    replaces: replaces ?? undefined,
  };
}

/** A prompt that needs the user does not leave in any case, and stays as it is. */
export function withHold(record: StoredPrompt, hold: string): StoredPrompt {
  if (record.state !== 'waiting' && record.state !== 'held') return { ...record };
  return { ...inState(record, 'held'), holds: [...new Set(record.holds).add(hold)] };
}

export function withoutHold(record: StoredPrompt, hold: string): StoredPrompt {
  const holds = record.holds?.filter((other) => other !== hold) ?? [];
  return { ...inState(record, holds.length > 0 ? 'held' : 'waiting'), holds };
}

export function isRewrite({ edit, replaces }: Input<'retry'>): boolean {
  return edit !== undefined || replaces !== undefined;
}

const views = new WeakMap<StoredPrompt, PendingPrompt>();

/**
 * The view is cached by record, so that diffing a long queue skips the prompts that are unchanged.
 */
export function toPending({ record, saved, upload }: PromptEntry): PendingPrompt {
  const { id, state, error } = record;
  const known = views.get(record);
  if (known?.saved === (saved === true) && !upload && !known.uploaded) return known;
  const view: PendingPrompt = {
    renderKey: id,
    ...promptOf(record),
    state,
    saved: saved === true,
    uploaded: upload && { bytes: upload.bytes, total: upload.total },
    error,
  };
  views.set(record, view);
  return view;
}
