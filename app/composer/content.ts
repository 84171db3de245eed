import type { AttachedFile } from '../files/attachments.ts';

/** What a composer holds. */
export interface Content {
  readonly text: string;
  readonly files: readonly AttachedFile[];
}

export const NOTHING: Content = { text: '', files: [] };

export const isEmpty = ({ text, files }: Content): boolean => !text.trim() && files.length === 0;

export const has = ({ files }: Content, { id }: AttachedFile): boolean =>
  files.some((file) => file.id === id);

export const same = (a: Content, b: Content): boolean =>
  a.text === b.text && a.files.length === b.files.length && a.files.every((file) => has(b, file));

/** What is left once `sent` has gone. Text that was rewritten meanwhile stays whole. */
export function without({ text, files }: Content, sent: Content): Content {
  return {
    text: text.startsWith(sent.text) ? text.slice(sent.text.length) : text,
    files: files.filter((file) => !has(sent, file)),
  };
}

/** `content` with a refused prompt back in front, if the user replaced that while it was in flight. */
export function withRefused(content: Content, refused: Content): Content {
  const { text } = content;
  return {
    text: text.startsWith(refused.text) ? text : [refused.text, text].filter(Boolean).join('\n'),
    files: [...refused.files.filter((file) => !has(content, file)), ...content.files],
  };
}
