import type { Part, Prompt, PromptFile, PromptPart } from './model.ts';

/** Whether it is a file whose bytes travel with the prompt, which a linked file's do not. */
export function isAttached(part: PromptPart): part is PromptFile {
  return part.type === 'file' && part.id !== undefined;
}

export function filesOf(parts: readonly PromptPart[]): PromptFile[] {
  return parts.filter(isAttached);
}

export function textsOf(parts: readonly (Part | PromptPart)[]): string[] {
  return parts.flatMap((part) => (part.type === 'text' ? part.text : []));
}

export function isEmpty(parts: readonly PromptPart[]): boolean {
  return parts.every((part) => part.type === 'text' && part.text.trim() === '');
}

/** Whether only a Host that `takesMessages` can take a prompt of these parts. */
export function needsMessages(parts: readonly PromptPart[]): boolean {
  const isLink = (part: PromptPart): boolean => part.type === 'file' && part.id === undefined;
  return isEmpty(parts) || parts.some((part) => part.type === 'data' || isLink(part));
}

/** The prompt alone, out of a record or a view that has more. */
export function promptOf({ id, parts, options, replaces, data }: Prompt): Prompt {
  return { id, parts, options, ...(replaces && { replaces }), ...(data && { data }) };
}

/** In bytes, of file parts or of blobs. */
export function totalSize(files: Iterable<{ readonly size: number }>): number {
  return Array.from(files).reduce((sum, { size }) => sum + size, 0);
}
