import type { PromptFile, PromptPart } from './model.ts';

export function filesOf(parts: readonly PromptPart[]): PromptFile[] {
  return parts.filter((part) => part.type === 'file');
}

/** In bytes, of file parts or of blobs. */
export function totalSize(files: Iterable<{ readonly size: number }>): number {
  return Array.from(files).reduce((sum, { size }) => sum + size, 0);
}
