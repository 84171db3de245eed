// What an agent function is given as `messages`: a history that the SDK converts and models accept.

import {
  groupByMessage,
  type MessageRow,
  toUIMessage,
  type UIMessage,
  type UIPart,
} from '../../../src/shared/ui-messages/index.ts';

export function messagesFor(rows: readonly MessageRow[]): UIMessage[] {
  // What was imported stays as its owner had it.
  const firstRun = rows.findIndex(({ promptId }) => promptId !== undefined);
  const imported = new Set(rows.slice(0, firstRun));
  return groupByMessage(rows).map((group) => {
    const message = toUIMessage(group);
    const parts = message.parts.filter(canBeConverted);
    const ranHere = message.role === 'assistant' && !imported.has(group[0]);
    return { ...message, parts: ranHere ? withoutBlankEnd(parts) : parts };
  });
}

/** `convertToModelMessages` throws at a file that another kind of agent named by its path. */
function canBeConverted(part: UIPart): boolean {
  return part.type !== 'file' || part.url.startsWith('data:') || URL.canParse(part.url);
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
