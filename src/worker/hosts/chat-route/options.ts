// What an app tells the adapter. The AI SDK's types are spelled out, so that `ai` is not needed.

import { check } from '../../../shared/errors.ts';
import type { JsonObject } from '../../../shared/model.ts';
import type { UIMessage } from '../../../shared/ui-messages/index.ts';

type Awaitable<T> = T | PromiseLike<T>;
export type Resolvable<T> = Awaitable<T> | (() => Awaitable<T>);

/** The app's own types, which only the app can check. */
// oxlint-disable-next-line typescript/no-explicit-any
type Theirs = any;

/** Fetches JSON, and throws this package's errors. With `json`, the method defaults to POST. */
export type Get = (
  url: string,
  init?: RequestInit & { readonly json?: unknown },
) => Promise<Theirs>;

export interface Tools {
  readonly get: Get;
  readonly signal: AbortSignal;
}

type Hook<Given, Result = unknown> = (given: Readonly<Given> & Tools) => Awaitable<Result>;

export interface ListedChat {
  readonly id: string | number;
  readonly title?: string | null;
  readonly updatedAt?: string | number | Date | null;
}

export interface Target {
  api?: string;
  headers?: HeadersInit;
  credentials?: RequestCredentials;
}

interface Draft {
  id: string;
  api: string;
  headers: HeadersInit | undefined;
  credentials: RequestCredentials | undefined;
  body: Record<string, Theirs> | undefined;
  requestMetadata: unknown;
}

/** What the SDK's hook hands to its transport. */
export interface Post {
  chatId: string;
  messages: Theirs[];
  trigger: 'submit-message' | 'regenerate-message';
  messageId: string | undefined;
  body?: object;
  metadata?: unknown;
  abortSignal: AbortSignal | undefined;
}

export interface ChatTransport {
  readonly resumeStreamIsReplay?: boolean;
  sendMessages(post: Post): Promise<ReadableStream<unknown>>;
  reconnectToStream(request: {
    chatId: string;
    abortSignal?: AbortSignal;
  }): Promise<ReadableStream<unknown> | null>;
}

export interface ChatRouteOptions {
  /** The signed-in user's id, or nothing for nobody. */
  readonly user: Hook<object, string | number | null | undefined>;
  /** Newest first. Fields that are not known here become a list row's `data`. */
  readonly chats: Hook<object, readonly ListedChat[]>;
  /** One chat's whole history, as UI messages. Nothing, or a 404 from `get`, if there is no such chat. */
  readonly messages: Hook<{ id: string }, readonly object[] | null | undefined>;

  /** The route that the SDK's hook posts to. The default is `/api/chat`. */
  readonly api?: string;
  readonly headers?: Resolvable<Record<string, string> | Headers>;
  readonly credentials?: Resolvable<RequestCredentials>;
  readonly body?: Resolvable<object>;
  readonly fetch?: (url: string, init: RequestInit) => Promise<Response>;
  readonly prepareSendMessagesRequest?: (
    request: Draft & Pick<Post, 'messages' | 'trigger' | 'messageId'>,
  ) => Awaitable<Target & { body: object }>;
  readonly prepareReconnectToStreamRequest?: (request: Draft) => Awaitable<Target>;
  readonly resumeStreamIsReplay?: boolean;
  /** Posts and resumes in place of `api` and the options that shape its requests. */
  readonly transport?: ChatTransport;
  /** The route can resume a reply, at `{api}/{id}/stream`. */
  readonly resume?: boolean;

  /** For a server on which a chat must exist before its first prompt. It may be repeated. */
  readonly create?: Hook<{ id: string; title?: string; options?: JsonObject }>;
  /** For a server on which a turn outlives its request. `message` is the reply so far. */
  readonly stop?: Hook<{ id: string; message: UIMessage | undefined }>;
  readonly rename?: Hook<{ id: string; title: string }>;
  readonly delete?: Hook<{ id: string }>;
  /** Resolves the file's URL. Without it, files are posted as data URLs. */
  readonly upload?: Hook<{ id: string; file: File }, string>;
  /** The chats that may match, newest first. One that comes without `messages` is read. */
  readonly search?: Hook<
    { query: string; limit: number },
    readonly { readonly id: string | number; readonly messages?: readonly object[] }[]
  >;

  /** How often other devices' changes are asked for while a tab is in view. The default is 30,000. */
  readonly pollEveryMs?: number;
  /** How long the server may take to save what it was sent. The default is 60,000. */
  readonly savesWithinMs?: number;
}

export type Settings = ChatRouteOptions &
  Required<Pick<ChatRouteOptions, 'api' | 'pollEveryMs' | 'savesWithinMs'>>;

const REQUIRED = ['user', 'chats', 'messages'] as const;
const OPTIONAL = ['create', 'stop', 'rename', 'delete', 'upload', 'search'] as const;
export type HookName = (typeof REQUIRED | typeof OPTIONAL)[number];

export function settingsOf(options: ChatRouteOptions): Settings {
  const given = OPTIONAL.filter((name) => options?.[name] !== undefined);
  for (const name of [...REQUIRED, ...given]) {
    check(typeof options?.[name] === 'function', `chatRoute's \`${name}\` must be a function.`);
  }
  const { api = '/api/chat', pollEveryMs = 30_000, savesWithinMs = 60_000 } = options;
  check(typeof api === 'string', "chatRoute's `api` must be a string.");
  for (const [name, value] of Object.entries({ pollEveryMs, savesWithinMs })) {
    check(value > 0 && value < 2 ** 31, `chatRoute's \`${name}\` must be a time in milliseconds.`);
  }
  return { ...options, api, pollEveryMs, savesWithinMs };
}
