// What a caller can get wrong in a command.

import { check, ThroughlineError } from '../../shared/errors.ts';
import { END } from '../../shared/intervals.ts';
import { LIMITS } from '../../shared/limits.ts';
import type { Prompt, PromptPart } from '../../shared/model.ts';
import { filesOf, isEmpty } from '../../shared/prompts.ts';
import type { Commands, Input, SearchQuery } from '../../shared/protocol.ts';

export const INPUT_CHECKS: { [Name in keyof Commands]?: (input: Input<Name>) => void } = {
  create: ({ id }) => id === undefined || checkId(id),
  send({ prompt }) {
    checkId(prompt.id);
    checkPrompt(prompt.parts, prompt.data);
  },
  retry: ({ edit, data }) => (edit === undefined ? checkData(data) : checkPrompt(edit, data)),
  errand({ kind, title }) {
    const titled = typeof title === 'string' && title.trim() !== '';
    check(kind !== 'rename' || titled, 'A title is a string that is not empty.');
  },
  search: checkQuery,
  searchHost: checkQuery,
  answer({ answer }) {
    check(
      typeof answer?.type === 'string',
      "An answer is an object such as { type: 'permission', optionId }.",
    );
  },
  file({ part }) {
    const stored = part?.type === 'file' && (part.id ?? part.ref) !== undefined;
    check(stored, '`file` takes a file part that has an `id` or a `ref`.');
  },
  jump({ key }) {
    const sound = key === undefined || (typeof key === 'string' && key !== '' && key < END);
    check(sound, "`jumpTo` takes a row's key.");
  },
};

function checkQuery({ query, sessionId, limit }: SearchQuery): void {
  check(typeof query === 'string', 'A query is a string.');
  check(typeof (sessionId ?? '') === 'string', '`sessionId` must be a string.');
  check(Number.isInteger(limit) && limit >= 1, '`limit` must be a whole number, at least 1.');
  if (query.length > LIMITS.queryChars || limit > LIMITS.hits) {
    const limits = `${LIMITS.queryChars} characters and ${LIMITS.hits} hits`;
    throw new ThroughlineError('limit', `A search is limited to ${limits}.`);
  }
}

function checkId(id: string): void {
  check(typeof id === 'string' && id !== '', '`id` must be a string that is not empty.');
  checkLimit('The id', id.length, 'characters', LIMITS.idChars);
}

function checkData(data: Prompt['data']): void {
  const isObject = typeof data === 'object' && data !== null && !Array.isArray(data);
  check(data === undefined || isObject, '`data` must be an object.');
}

function checkPrompt(parts: readonly PromptPart[], data: Prompt['data']): void {
  checkData(data);
  check(
    Array.isArray(parts) && parts.every(isPart),
    "A prompt is a string, or a list of parts such as { type: 'text', text }.",
  );
  const content = parts.map((part) => (part.type === 'text' ? part.text : JSON.stringify(part)));
  check(data !== undefined || !isEmpty(parts), 'The prompt is empty.');
  const bytes = new TextEncoder().encode(content.join('') + (JSON.stringify(data) ?? '')).length;
  checkLimit('The prompt', bytes, 'bytes', LIMITS.promptBytes);
  const files = filesOf(parts);
  checkLimit('The prompt', files.length, 'files', LIMITS.promptFiles);
  for (const { name, size } of files) checkLimit(name, size, 'bytes', LIMITS.fileBytes);
}

function checkLimit(what: string, count: number, unit: string, limit: number): void {
  if (count <= limit) return;
  throw new ThroughlineError('limit', `${what} has ${count} ${unit}, and the limit is ${limit}.`);
}

function isPart(part: { type?: unknown; text?: unknown } | null | undefined): boolean {
  return typeof (part?.type === 'text' ? part.text : part?.type) === 'string';
}
