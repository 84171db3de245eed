import type { Part } from './model.ts';

const TEXT = {
  malformed: 'The Host sent this in a form that cannot be read',
  unknown: 'This kind of content cannot be shown',
  oversized: 'This message is too large to show',
};

export function placeholder(reason: keyof typeof TEXT, detail?: string): Part {
  return { type: 'placeholder', reason, text: `${TEXT[reason]}${detail ? `: ${detail}` : ''}.` };
}
