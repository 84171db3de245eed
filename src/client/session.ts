import { ignore } from '../shared/async.ts';
import { check } from '../shared/errors.ts';
import type { FilePart, Prompt, Replacement } from '../shared/model.ts';
import type { Input } from '../shared/protocol.ts';
import type {
  Abortable,
  LoadOlderOptions,
  LoadOlderResult,
  PromptInput,
  SendOptions,
  SendResult,
  Session,
} from './api.ts';
import type { Calls } from './calls.ts';
import { claimRequest, type ClaimTools } from './claim.ts';
import { jsonCopy } from './json-copy.ts';
import { workerLost } from './link/dialer.ts';
import { prepare } from './prompt-input.ts';
import type { Stores } from './stores.ts';
import type { CallOrder } from './call-order.ts';

const DEFAULT_MAX_PAGES = 10;

export interface SessionTools extends ClaimTools {
  readonly stores: Stores;
  readonly order: CallOrder;
  /** How often each session's window has been moved. All handles of a session share its window. */
  readonly jumps: Map<string, number>;
  readonly uuid: () => string;
}

export function createSession(sessionId: string, tools: SessionTools): Session {
  const { stores, calls, order, jumps, uuid } = tools;
  const store = stores.session(sessionId);

  function replacement(rowId: string): Replacement {
    const row = store.getSnapshot().rows.find(({ id }) => id === rowId);
    check(row?.role === 'user', "`replaces` is the id of a prompt's row that this tab shows.");
    return { rowId, seen: stores.newestKnown(sessionId)! };
  }

  async function send(
    input: PromptInput,
    { id = uuid(), options, data, replaces, signal }: SendOptions = {},
  ): Promise<SendResult> {
    const pinned = calls.forShownIdentity();
    const rest = {
      ...jsonCopy({ id, options, data }),
      ...(replaces !== undefined && { replaces: replacement(replaces) }),
    };
    const prepared = prepare(input, uuid, (part) => file(part, { signal }));
    return order.take(sessionId, prepared, signal, ({ parts, files }) =>
      save(pinned, { parts, ...rest }, files, signal),
    );
  }

  async function save(
    pinned: Calls,
    prompt: Prompt,
    files: Input<'send'>['files'],
    signal: AbortSignal | undefined,
  ): Promise<SendResult> {
    const { id } = prompt;
    let repeated = false;
    const onRepeat = (): void => void (repeated = true);
    if (
      await pinned.repeating('send', { sessionId, prompt, files, mode: 'disk' }, signal, onRepeat)
    ) {
      return { id, saved: true };
    }
    // Sending from memory could then run it twice.
    if (repeated)
      throw workerLost('The worker ended, and may have saved this prompt before it did.');
    await pinned.once('send', { sessionId, prompt, mode: 'memory' }, signal);
    return { id, saved: false };
  }

  function errand(kind: 'rename' | 'delete', title?: string, signal?: AbortSignal): Promise<void> {
    const pinned = calls.forShownIdentity();
    return order.take(sessionId, { kind, id: uuid(), sessionId, title }, signal, (input) =>
      pinned.repeating('errand', input, signal),
    );
  }

  async function hold(promptId: string, { signal }: Abortable = {}): Promise<() => void> {
    const pinned = calls.forShownIdentity();
    const input = { id: uuid(), sessionId, promptId };
    // If no worker hears this, the prompt goes on showing as held, and the user can send it.
    const release = (): void => void pinned.repeating('release', input).catch(ignore);
    await pinned.repeating('hold', input, signal).catch((error: unknown) => {
      release();
      throw error;
    });
    return release;
  }

  async function markRead({ signal }: Abortable = {}): Promise<void> {
    if (!stores.isOpen(sessionId)) return calls.repeating('markRead', { sessionId }, signal);
    const { phase, rows, hasNewer, requests } = store.getSnapshot();
    if (hasNewer || (phase !== 'live' && phase !== 'cached')) return;
    const last = rows.at(-1);
    const row = last && { key: last.key, version: last.version, streaming: last.streaming };
    const shown = { row, requestIds: requests.map(({ id }) => id) };
    await calls.repeating('markRead', { sessionId, shown }, signal);
  }

  async function file(part: FilePart, { signal }: Abortable = {}): Promise<Blob> {
    return calls.repeating('file', { sessionId, part: jsonCopy(part) }, signal);
  }

  async function loadOlder(options: LoadOlderOptions = {}): Promise<LoadOlderResult> {
    const { until, maxPages = DEFAULT_MAX_PAGES, signal } = options;
    check(maxPages >= 1, '`maxPages` must be at least 1.');
    const jumpsBefore = jumps.get(sessionId);
    for (let pages = 0; pages < maxPages; pages++) {
      const edge = store.getSnapshot().rows[0]?.key;
      await calls.repeating('loadOlder', { sessionId }, signal);
      if (jumps.get(sessionId) !== jumpsBefore) return { stopped: 'moved' };
      const { rows, hasOlder } = store.getSnapshot();
      const isNew = (key: string): boolean => edge === undefined || key < edge;
      const found = rows.some((row) => isNew(row.key) && (!until || until(row)));
      if (until && found) return { stopped: 'satisfied' };
      if (!hasOlder) return { stopped: 'start' };
      // A call that moved to a new worker may only have brought the window back to where it was.
      if (found) return { stopped: 'satisfied' };
    }
    return { stopped: 'bound' };
  }

  async function jump(key: string | undefined, options: Abortable | undefined): Promise<void> {
    jumps.set(sessionId, (jumps.get(sessionId) ?? 0) + 1);
    await calls.repeating('jump', { sessionId, key: jsonCopy(key) }, options?.signal);
  }

  return {
    id: sessionId,
    ...store,
    loadOlder,
    send,
    file,
    rename: async (title, options) => errand('rename', jsonCopy(title), options?.signal),
    delete: (options) => errand('delete', undefined, options?.signal),
    loadNewer: (options) => calls.repeating('loadNewer', { sessionId }, options?.signal),
    // With no key at all, the worker would jump to the newest rows.
    jumpTo: (key, options) => jump(key ?? '', options),
    jumpToLatest: (options) => jump(undefined, options),
    markRead,
    stop(options) {
      const { newestKey, rows } = store.getSnapshot();
      const seen = stores.isOpen(sessionId) ? (newestKey ?? rows.at(-1)?.key) : undefined;
      return calls.once('stop', { sessionId, seen }, options?.signal);
    },
    hold,
    claim: (requestId, options) =>
      claimRequest({ id: uuid(), sessionId, requestId }, tools, options?.signal),
    async answer(requestId, answer, options) {
      await calls.once(
        'answer',
        { sessionId, requestId, answer: jsonCopy(answer) },
        options?.signal,
      );
    },
    async retry(promptId, { edit, options, data, replaces, signal } = {}) {
      const pinned = calls.forShownIdentity();
      const aim = replaces === undefined || replaces === null ? replaces : replacement(replaces);
      const prepared =
        edit === undefined ? undefined : prepare(edit, uuid, (part) => file(part, { signal }));
      const { parts, files } = (prepared instanceof Promise ? await prepared : prepared) ?? {};
      const input = { sessionId, promptId, newId: uuid(), edit: parts, files, replaces: aim };
      await pinned.once('retry', { ...input, ...jsonCopy({ options, data }) }, signal);
    },
    discard: (promptId, options) => calls.once('discard', { sessionId, promptId }, options?.signal),
    keepOffline: (options) =>
      calls.repeating('keepOffline', { sessionId, keep: true }, options?.signal),
    stopKeepingOffline: (options) =>
      calls.repeating('keepOffline', { sessionId, keep: false }, options?.signal),
  };
}
