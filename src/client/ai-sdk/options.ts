import type { ChatInit, UIMessage } from 'ai';
import { check, ThroughlineError } from '../../shared/errors.ts';
import { realRuntime } from '../../shared/runtime.ts';
import type { UIMessage as Message } from '../../shared/ui-messages/index.ts';
import type { Session, Sync } from '../api.ts';

/** A session's list entry and its events travel apart, so either may be this far ahead. */
export const LAG_MS = 250;

/** The options of the SDK's `useChat`, but for `transport`, which belongs to the worker. */
export interface ChatOptions<Shown extends UIMessage = UIMessage> extends Omit<
  ChatInit<Shown>,
  'transport'
> {
  /** Sent with every request, beneath that request's own `body`. */
  readonly body?: object | (() => object | PromiseLike<object>);
  /** The least time between two renders of a reply, in milliseconds. The default is a frame. */
  readonly throttle?: number;
  readonly experimental_throttle?: number;
  /** Messages that wait for a reply to end show in `experimental_queuedMessages`. */
  readonly experimental_queue?: boolean;
  /** Changes nothing: a reply is resumed wherever the Host can. */
  readonly resume?: boolean;
}

export interface RequestOptions {
  readonly body?: object;
  readonly headers?: unknown;
  readonly metadata?: unknown;
}

/** What the parts of a `Chat` share. */
export interface ChatContext {
  readonly sync: Sync;
  readonly session: Session;
  /** The newest, since a component passes new callbacks at each render. */
  options(): ChatOptions;
  /** As they are now, which may be ahead of what is rendered. */
  messages(): Message[];
  readonly subscribe: (listener: () => void) => () => void;
  /** Something that only this tab knows has changed. */
  changed(): void;
  /** Shows as `error`. */
  readonly fail: (error: unknown) => void;
}

export function unsupported(what: string, why: string): ThroughlineError {
  return new ThroughlineError('unsupported', `useChat cannot ${what}: ${why}.`);
}

export function checkOptions(id: string, options: { id?: string; transport?: unknown }): void {
  check(
    (options.id ?? id) === id,
    `The option \`id\` is "${options.id}", and the chat is "${id}".`,
  );
  if (options.transport !== undefined) {
    throw unsupported(
      'take a `transport`',
      'the worker sends the requests. Give it to `chatRoute`',
    );
  }
}

export function checkRequest({ headers }: RequestOptions): void {
  if (headers === undefined) return;
  throw unsupported(
    "send a request's `headers`",
    'a request waits on disk, where credentials must not. Use `body`, or give `headers` to ' +
      '`chatRoute` in the worker',
  );
}

export function isOnline(sync: Sync): boolean {
  return sync.status.getSnapshot().connection === 'online';
}

/** Resolves once `test` holds, or after `limitMs`. It is asked at each change of a snapshot. */
export function until(chat: ChatContext, test: () => boolean, limitMs?: number): Promise<void> {
  return new Promise((resolve) => {
    const stores = [chat, chat.session, chat.sync.status];
    const stops = stores.map((store) => store.subscribe(() => test() && end()));
    if (limitMs !== undefined) stops.push(realRuntime.after(limitMs, end));
    function end(): void {
      for (const stop of stops) stop();
      resolve();
    }
    if (test()) end();
  });
}
