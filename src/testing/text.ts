import type { Part } from '../shared/model.ts';

export function textOf({ parts }: { readonly parts: readonly Part[] }): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}
