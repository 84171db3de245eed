// Turns the arguments of the SDK's `sendMessage` into a prompt.

import { ThroughlineError } from '../../shared/errors.ts';
import type { JsonObject, PromptPart } from '../../shared/model.ts';

export interface OutgoingMessage {
  readonly text?: string;
  readonly files?: ArrayLike<unknown>;
  readonly parts?: readonly { readonly type: string; readonly text?: string }[];
  readonly role?: string;
  readonly metadata?: unknown;
  readonly messageId?: string;
}

export interface RequestOptions {
  readonly body?: object;
  readonly headers?: unknown;
  readonly metadata?: unknown;
}

export function unsupported(what: string, why: string): ThroughlineError {
  return new ThroughlineError('unsupported', `useChat cannot ${what}: ${why}.`);
}

export function toPrompt(message: OutgoingMessage | undefined): PromptPart[] {
  if (!message) {
    throw unsupported('send without a message', 'the Host goes on by itself after an approval');
  }
  const { text, files, parts = [{ type: 'text', text }], role = 'user' } = message;
  if (role !== 'user')
    throw unsupported(`send as "${role}"`, 'only the Host writes those messages');
  if (message.messageId !== undefined) {
    throw unsupported('edit a message', 'a prompt cannot take the place of an earlier one');
  }
  if (message.metadata !== undefined) {
    throw unsupported("keep a message's `metadata`", 'a prompt has none. Pass `body` to the agent');
  }
  if (files?.length) throw unsupported('send files', 'a prompt holds only text');
  return parts.map((part) => {
    if (part.type === 'text') return { type: 'text', text: part.text ?? '' };
    throw unsupported(`send a "${part.type}" part`, 'a prompt holds only text');
  });
}

/** A request's `body` becomes the prompt's `options`. */
export function toOptions({ body, headers, metadata }: RequestOptions = {}):
  | JsonObject
  | undefined {
  if (headers !== undefined) {
    throw unsupported('send `headers`', 'all prompts share one connection. Give `connect` a token');
  }
  if (metadata !== undefined) throw unsupported("send a request's `metadata`", 'use `body`');
  return body as JsonObject | undefined;
}
