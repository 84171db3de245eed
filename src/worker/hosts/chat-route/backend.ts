// Calls the app's functions and checks what they give. An error names the function and the field.

import { abortable } from '../../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo } from '../../../shared/errors.ts';
import type { JsonObject } from '../../../shared/model.ts';
import { checkMessage, type UIMessage } from '../../../shared/ui-messages/index.ts';
import type { SessionSummary } from '../../connection/contract.ts';
import { getter } from './http.ts';
import type { HookName, Settings, Tools } from './options.ts';

export type Given<Name extends HookName> = Omit<
  Parameters<NonNullable<Settings[Name]>>[0],
  keyof Tools
>;

export async function callHook<Name extends HookName>(
  settings: Settings,
  name: Name,
  given: Given<Name>,
  signal: AbortSignal,
): Promise<unknown> {
  const hook = settings[name] as (given: Tools) => unknown;
  // `no-cache` lets a server answer 304, but Chromium then sends a request only once the one before
  // it to that URL is answered. Who is signed in is asked beside every read.
  const cache = name === 'user' ? 'no-store' : 'no-cache';
  const call = async (): Promise<unknown> => {
    signal.throwIfAborted();
    return hook({ ...given, get: getter(settings, signal, cache), signal });
  };
  return abortable(call(), signal).catch((cause: unknown) => {
    if (cause instanceof ThroughlineError && cause.code !== 'host-error') throw cause;
    throw failed(name, cause);
  });
}

export async function readUser(settings: Settings, signal: AbortSignal): Promise<string> {
  const user = await callHook(settings, 'user', {}, signal).catch((cause: Error) => {
    const { status } = Object(cause.cause) as { status?: number };
    if (status === 403) return undefined;
    throw asReadError('user', cause);
  });
  if (user === undefined || user === null || user === '') {
    throw new ThroughlineError('needs-auth', 'Nobody is signed in.');
  }
  return idOf(user, 'user()');
}

export async function readChats(
  settings: Settings,
  signal: AbortSignal,
): Promise<SessionSummary[]> {
  const chats = await callHook(settings, 'chats', {}, signal).catch((cause: unknown) => {
    throw asReadError('chats', cause);
  });
  return objectsOf(chats, 'chats()').map(({ id, title, updatedAt, ...data }, index, all) => {
    const name = `chats()[${index}]`;
    if (typeof (title ?? '') !== 'string') throw misshapen(`${name}.title`, 'a string', title);
    const time = timeOf(updatedAt ?? data.createdAt);
    if (time === undefined && (updatedAt ?? undefined) !== undefined) {
      throw misshapen(`${name}.updatedAt`, 'a date', updatedAt);
    }
    return {
      id: idOf(id, `${name}.id`),
      ...(title && { title: title as string }),
      blank: false,
      running: false,
      // With no times, this keeps the list's order, and a new chat at the top moves no other.
      updatedAt: time ?? all.length - index,
      ...(Object.keys(data).length > 0 && { data }),
    };
  });
}

/** Undefined if the server says that it has no such chat. */
export async function readMessages(
  settings: Settings,
  id: string,
  signal: AbortSignal,
): Promise<UIMessage[] | undefined> {
  const messages = await callHook(settings, 'messages', { id }, signal).catch((cause: unknown) => {
    if (hasCode(cause, 'gone')) return undefined;
    throw asReadError('messages', cause);
  });
  return messages === undefined || messages === null
    ? undefined
    : messagesOf(messages, 'messages()');
}

export function messagesOf(value: unknown, name: string): UIMessage[] {
  return objectsOf(value, name).map((message: unknown, index) => {
    checkMessage(message, `chatRoute's ${name}[${index}]`, 'host-error');
    return message;
  });
}

/** A copy as plain JSON, since the app may hand over dates, or change its objects later. */
export function objectsOf(value: unknown, name: string): JsonObject[] {
  if (!Array.isArray(value)) throw misshapen(name, 'an array', value);
  return (JSON.parse(JSON.stringify(value)) as unknown[]).map((item, index) => {
    if (typeof item === 'object' && item !== null) return item as JsonObject;
    throw misshapen(`${name}[${index}]`, 'an object', item);
  });
}

export function idOf(value: unknown, name: string): string {
  if ((typeof value === 'string' && value !== '') || typeof value === 'number') return `${value}`;
  throw misshapen(name, 'a string or a number', value);
}

/** Epoch milliseconds, from those or from a date as text. */
export function timeOf(value: unknown): number | undefined {
  // SQLite writes UTC with no zone, which `Date` would read as local time.
  const zoned = typeof value === 'string' && value.replace(/^(\S+) ([\d:.]+)$/, '$1T$2Z');
  const time = zoned ? Date.parse(zoned) : value;
  return typeof time === 'number' && time >= 0 ? time : undefined;
}

export function misshapen(name: string, wanted: string, value: unknown): ThroughlineError {
  const found = JSON.stringify(value)?.slice(0, 60) ?? 'missing';
  return new ThroughlineError(
    'host-error',
    `chatRoute's ${name} must be ${wanted}, and is ${found}.`,
  );
}

/** A read that is refused says nothing about any chat or prompt. */
function asReadError(name: HookName, cause: unknown): unknown {
  return hasCode(cause, 'gone', 'rejected', 'busy') ? failed(name, cause) : cause;
}

function failed(name: HookName, cause: unknown): ThroughlineError {
  const message = `chatRoute's ${name}() failed: ${toInfo(cause).message}`;
  return new ThroughlineError('host-error', message, { cause });
}
