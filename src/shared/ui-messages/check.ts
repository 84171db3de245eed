// Checks a stored UI message, as far as reading it needs. Unknown parts and fields pass.

import { type ErrorCode, ThroughlineError } from '../errors.ts';
import { isObject } from './fields.ts';
import type { UIMessage } from './types.ts';

const ROLES: unknown[] = ['system', 'user', 'assistant'];

/** The fields that must be strings, by a part's type. */
const STRINGS = new Map([
  ['text', ['text']],
  ['reasoning', ['text']],
  ['file', ['url', 'mediaType']],
  ['reasoning-file', ['url', 'mediaType']],
  ['source-url', ['url']],
  ['dynamic-tool', ['toolName', 'toolCallId', 'state']],
]);

/** `name` stands for the message in the error, as in `messages[3].parts[0].text must be a string`. */
export function checkMessage(
  value: unknown,
  name: string,
  code: ErrorCode = 'invalid',
): asserts value is UIMessage {
  const fault = (path: string, wanted: string, found: unknown) =>
    new ThroughlineError(code, `${name}${path} must be ${wanted}, and is ${kindOf(found)}.`);
  const needString = (path: string, found: unknown): string => {
    if (typeof found !== 'string') throw fault(path, 'a string', found);
    return found;
  };

  if (!isObject(value)) throw fault('', 'a UI message', value);
  needString('.id', value.id);
  if (!ROLES.includes(value.role)) throw fault('.role', 'system, user or assistant', value.role);
  if (!Array.isArray(value.parts)) throw fault('.parts', 'an array', value.parts);
  for (const [index, part] of (value.parts as unknown[]).entries()) {
    const path = `.parts[${index}]`;
    if (!isObject(part)) throw fault(path, 'an object', part);
    const type = needString(`${path}.type`, part.type);
    const keys = type.startsWith('tool-') ? ['toolCallId', 'state'] : STRINGS.get(type);
    for (const key of keys ?? []) needString(`${path}.${key}`, part[key]);
    if (keys?.includes('state') && part.state === 'approval-requested') {
      needString(`${path}.approval.id`, isObject(part.approval) ? part.approval.id : undefined);
    }
  }
}

function kindOf(value: unknown): string {
  if (value === undefined) return 'missing';
  if (value === null) return 'null';
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 40));
  if (typeof value === 'object') return Array.isArray(value) ? 'an array' : 'an object';
  return `a ${typeof value}`;
}
