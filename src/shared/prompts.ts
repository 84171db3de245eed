import type { PromptFile, PromptPart } from './model.ts';

export function filesOf(parts: readonly PromptPart[]): PromptFile[] {
  return parts.filter((part) => part.type === 'file');
}
