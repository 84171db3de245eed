import { END } from '../shared/intervals.ts';
import type { Prompt } from '../shared/model.ts';
import { toPromptParts } from '../shared/prompts.ts';
import type { SessionSnapshot } from '../shared/snapshots.ts';
import type { LoadOlderOptions, LoadOlderResult, SendResult, Session, Store } from './api.ts';
import type { Calls } from './calls.ts';
import type { HoldKeeper } from './hold-keeper.ts';
import { check, jsonCopy } from './input.ts';
import { workerLost } from './link/dialer.ts';

const DEFAULT_MAX_PAGES = 10;

export interface SessionTools {
  readonly calls: Calls;
  readonly holds: HoldKeeper;
  readonly uuid: () => string;
}

export function createSession(
  sessionId: string,
  store: Store<SessionSnapshot>,
  { calls, holds, uuid }: SessionTools,
): Session {
  async function send(prompt: Prompt, signal: AbortSignal | undefined): Promise<SendResult> {
    const fixed = calls.fixed();
    const { id } = prompt;
    let repeated = false;
    const onRepeat = (): void => void (repeated = true);
    if (await fixed.repeating('send', { sessionId, prompt, intake: 'disk' }, signal, onRepeat)) {
      return { id, saved: true };
    }
    // Sending from memory could then run it twice.
    if (repeated)
      throw workerLost('The worker ended, and may have saved this prompt before it did.');
    await fixed.once('send', { sessionId, prompt, intake: 'memory' }, signal);
    return { id, saved: false };
  }

  async function loadOlder(options: LoadOlderOptions = {}): Promise<LoadOlderResult> {
    const { until, maxPages = DEFAULT_MAX_PAGES, signal } = options;
    check(maxPages >= 1, '`maxPages` must be at least 1.');
    for (let pages = 0; pages < maxPages; pages++) {
      const edge = store.getSnapshot().rows[0]?.key;
      await calls.repeating('loadOlder', { sessionId }, signal);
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

  return {
    id: sessionId,
    ...store,
    loadOlder,
    send: async (prompt, { options, signal } = {}) =>
      send(
        { id: uuid(), parts: toPromptParts(jsonCopy(prompt)), options: jsonCopy(options) },
        signal,
      ),
    loadNewer: (options) => calls.repeating('loadNewer', { sessionId }, options?.signal),
    async jumpTo(key, options) {
      check(typeof key === 'string' && key !== '' && key < END, "`jumpTo` takes a row's key.");
      await calls.repeating('jump', { sessionId, key }, options?.signal);
    },
    jumpToLatest: (options) => calls.repeating('jump', { sessionId }, options?.signal),
    markRead: (options) => calls.repeating('markRead', { sessionId }, options?.signal),
    stop(options) {
      const { rows, hasNewer } = store.getSnapshot();
      const seen = hasNewer ? undefined : rows.at(-1)?.key;
      return calls.once('stop', { sessionId, seen }, options?.signal);
    },
    hold: (promptId, options) => holds.take(promptId, options?.signal),
    async answer(requestId, answer, options) {
      check(
        typeof answer?.type === 'string',
        "An answer is an object such as { type: 'permission', optionId }.",
      );
      await calls.once(
        'answer',
        { sessionId, requestId, answer: jsonCopy(answer) },
        options?.signal,
      );
    },
    async retry(promptId, { edit, signal } = {}) {
      const parts = edit === undefined ? undefined : toPromptParts(jsonCopy(edit));
      await calls.once('retry', { promptId, newId: uuid(), edit: parts }, signal);
    },
    discard: (promptId, options) => calls.once('discard', { promptId }, options?.signal),
    keepOffline: (options) =>
      calls.repeating('keepOffline', { sessionId, keep: true }, options?.signal),
    stopKeepingOffline: (options) =>
      calls.repeating('keepOffline', { sessionId, keep: false }, options?.signal),
  };
}
