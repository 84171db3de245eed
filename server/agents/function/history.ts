// What an agent function is given as `messages`: a history that the SDK converts and models accept.

import {
  type MessageRow,
  toUIMessages,
  type UIMessage,
  type UIPart,
} from '../../../src/shared/ui-messages/index.ts';

export function messagesFor(rows: readonly MessageRow[]): UIMessage[] {
  const messages = toUIMessages(rows).map((message) => {
    const parts = message.parts.filter(canBeConverted);
    return { ...message, parts: message.role === 'assistant' ? withoutBlankEnd(parts) : parts };
  });
  // The function may change what it is given, so it gets a copy. That goes through JSON because the
  // SDK takes some fields that are present but undefined for values.
  return JSON.parse(JSON.stringify(messages)) as UIMessage[];
}

/** `convertToModelMessages` throws at a file that another kind of agent named by its path. */
function canBeConverted(part: UIPart): boolean {
  return part.type !== 'file' || URL.canParse(part.url);
}

/**
 * A step that was cut before it said anything would reach the model as a message with no content.
 * Providers refuse those, so every later turn of the session would fail.
 */
function withoutBlankEnd(parts: UIPart[]): UIPart[] {
  const start = parts.findLastIndex(({ type }) => type === 'step-start') + 1;
  if (parts.slice(start).some(saysSomething)) return parts;
  return parts.filter(
    ({ type }, index) => index < start || (type !== 'text' && type !== 'reasoning'),
  );
}

function saysSomething(part: UIPart): boolean {
  if (part.type === 'text') return part.text.trim() !== '';
  return 'toolCallId' in part ? part.state !== 'input-streaming' : part.type === 'file';
}
