import { ThroughlineError } from './errors.ts';
import { LIMITS } from './limits.ts';
import type { PromptFile, PromptPart } from './model.ts';

/** Checks what a user wants to send, and makes parts of it. */
export function toPromptParts(prompt: string | readonly PromptPart[]): readonly PromptPart[] {
  const parts = typeof prompt === 'string' ? [{ type: 'text', text: prompt } as const] : prompt;
  if (!isParts(parts)) {
    throw new ThroughlineError(
      'invalid',
      "A prompt is a string, or a list of parts such as { type: 'text', text }.",
    );
  }
  const content = parts.map((part) => (part.type === 'text' ? part.text : JSON.stringify(part)));
  if (content.every((text) => text.trim() === '')) {
    throw new ThroughlineError('invalid', 'The prompt is empty.');
  }
  const size = new TextEncoder().encode(content.join('')).length;
  if (size > LIMITS.promptBytes) {
    throw new ThroughlineError(
      'limit',
      `The prompt has ${size} bytes, and the limit is ${LIMITS.promptBytes}.`,
    );
  }
  return parts;
}

function isParts(parts: unknown): boolean {
  return (
    Array.isArray(parts) &&
    parts.every((part: { type?: unknown; text?: unknown } | null | undefined) =>
      part?.type === 'text' ? typeof part.text === 'string' : typeof part?.type === 'string',
    )
  );
}

export function filesOf(parts: readonly PromptPart[]): PromptFile[] {
  return parts.filter((part) => part.type === 'file');
}
