import * as v from 'valibot';
import { abortable, deferred, ignore } from '../../../shared/async.ts';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { Prompt } from '../../../shared/model.ts';
import { isAttached } from '../../../shared/prompts.ts';
import { encodeFiles } from '../../../shared/wire/files.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Delivery, Route } from '../../connection/contract.ts';
import { type Api, failureText, sessionPath } from './api.ts';
import type { TranscriptChange } from './events.ts';
import { toHostFile } from './files.ts';
import { messageIdOf, partIdOf } from './ids.ts';
import { readMessage, wasStopped } from './messages.ts';
import { dropFrom } from './replacing.ts';

type ChangeListener = (sessionId: string, change: TranscriptChange) => void;

/**
 * OpenCode does not deduplicate: a message id sent again later moves its time, and may run it again.
 * So each attempt has an id of its own, fixed by the stamp in its route.
 */
export function routeAt(stamp: string): Route {
  return { name: 'prompt', deduplicates: false, data: stamp };
}

function messageId(prompt: Prompt, route: Route): string {
  return messageIdOf(parse(v.string(), route.data, 'route', 'invalid'), prompt.id);
}

export class Sender {
  readonly #api: Api;
  readonly #signal: AbortSignal;
  readonly #watchers = new Set<ChangeListener>();

  constructor(api: Api, signal: AbortSignal) {
    this.#api = api;
    this.#signal = signal;
  }

  observe(sessionId: string, change: TranscriptChange): void {
    for (const watcher of this.#watchers) watcher(sessionId, change);
  }

  /**
   * OpenCode answers before it has looked at a prompt, and tells the outcome only in events. Waiting
   * for them also keeps the next prompt from overtaking this one.
   */
  async send(
    sessionId: string,
    prompt: Prompt,
    route: Route,
    files?: ReadonlyMap<string, Blob>,
  ): Promise<Delivery> {
    const messageID = messageId(prompt, route);
    const encoded = await encodeFiles(prompt, files);
    // Chromium repeats a POST by itself when a reused socket dies before the reply. With every id
    // fixed, such an immediate repeat overwrites the message, and starts no second turn.
    const parts = prompt.parts.map((part, index) =>
      isAttached(part)
        ? {
            ...toHostFile(part, encoded.get(part.id) ?? ''),
            id: partIdOf(messageID, index, part.id),
          }
        : { ...part, id: partIdOf(messageID, index), type: part.type.replace(/^x-/, '') },
    );
    const outcome = deferred<ThroughlineError | undefined>();
    const watcher: ChangeListener = (id, change) => {
      if (id !== sessionId) return;
      if (change.type === 'piece' && change.messageId === messageID) outcome.resolve(undefined);
      if (change.type === 'error' && !wasStopped(change.error)) {
        outcome.resolve(toFailure(change.error, prompt));
      }
    };
    await this.#api.peer.confirmBeforeSend();
    if (prompt.replaces) await dropFrom(this.#api, sessionId, prompt.replaces);
    this.#watchers.add(watcher);
    try {
      await this.#api.json(`${sessionPath(sessionId)}/prompt_async`, {
        json: { ...prompt.options, messageID, parts },
        // Lets a proxy drop the repeat altogether.
        headers: { 'idempotency-key': `${messageID} ${Math.random()}` },
        errors: { 400: 'rejected', 404: 'gone', 413: 'rejected' },
      });
      const failure = await abortable(outcome.promise, this.#signal);
      // The lookup's own error, if it were `needs-auth`, would claim that the prompt was not taken.
      if (failure && !(await this.lookup(sessionId, prompt, route).catch(ignore))) throw failure;
      return 'stored';
    } finally {
      this.#watchers.delete(watcher);
    }
  }

  async lookup(sessionId: string, prompt: Prompt, route: Route): Promise<Delivery | undefined> {
    const message = readMessage(await this.#api.message(sessionId, messageId(prompt, route)));
    // A crash can leave the message stored without its text.
    return message?.pieces.length ? 'stored' : undefined;
  }
}

/** An error event names no prompt. Only one that quotes this prompt's options is surely its own. */
function toFailure(error: unknown, { options }: Prompt): ThroughlineError {
  const text = failureText(error) ?? 'OpenCode failed while it took the prompt.';
  const refused = text.startsWith(`Agent not found: ${JSON.stringify(options?.agent)}`);
  return new ThroughlineError(refused ? 'rejected' : 'host-error', text);
}
