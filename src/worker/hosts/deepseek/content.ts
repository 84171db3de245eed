// The Host's content blocks as our parts, and back.

import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { Json, Part, Prompt, ToolPart } from '../../../shared/model.ts';
import { isAttached } from '../../../shared/prompts.ts';
import { placeholder } from '../../../shared/placeholder.ts';
import { PICTURE } from '../../../shared/wire/files.ts';

export const Blocks = v.array(v.unknown());
export const ToolCall = v.object({ name: v.string(), arguments: v.string() });
export const ToolCallBlock = v.object({ ...ToolCall.entries, id: v.string() });

const Typed = v.object({ type: v.string() });
const Prose = v.object({ type: v.picklist(['text', 'reasoning']), text: v.string() });
const Image = v.object({
  type: v.literal('image'),
  attachment: v.object({
    attachmentId: v.string(),
    mediaType: v.string(),
    bytes: v.number(),
    name: v.optional(v.string()),
  }),
});
const Described = v.object({ description: v.string() });

/** Tool calls are left out: each has a row of its own. */
export function toParts(blocks: readonly unknown[]): Part[] {
  return blocks.flatMap((block): Part | [] => {
    if (v.is(Prose, block)) return block.text ? { type: block.type, text: block.text } : [];
    if (v.is(Image, block)) {
      const { attachmentId: ref, mediaType, bytes: size, name } = block.attachment;
      return { type: 'file', mediaType, size, ref, ...(name && { name }) };
    }
    if (!v.is(Typed, block) || v.is(Prose.entries.type, block.type))
      return placeholder('malformed');
    return block.type === 'tool-call' ? [] : placeholder('unknown', block.type);
  });
}

/** `files` has each file as base64. */
export function toContent({ parts }: Prompt, files: ReadonlyMap<string, string>): object[] {
  return parts.map((part) => {
    if (part.type === 'text') return { type: 'text', text: part.text };
    if (isAttached(part) && PICTURE.test(part.mediaType)) {
      return {
        type: 'image',
        mediaType: part.mediaType,
        name: part.name,
        data: files.get(part.id),
      };
    }
    const what = isAttached(part) ? part.name : part.type;
    throw new ThroughlineError(
      'rejected',
      `Only text and PNG, JPEG, GIF or WebP images can be sent, not ${what}.`,
    );
  });
}

export function toText(blocks: readonly unknown[]): string {
  return toParts(blocks)
    .map((part) => ('text' in part && typeof part.text === 'string' ? part.text : ''))
    .join('\n');
}

/** The title comes from the arguments, since the Host's own view of a call varies between reads. */
export function toToolPart(id: string, call: v.InferOutput<typeof ToolCall>): ToolPart {
  let input: Json = call.arguments;
  try {
    input = JSON.parse(call.arguments);
  } catch {
    // The arguments are the model's own words, and need not be JSON.
  }
  const title = v.is(Described, input) && { title: input.description };
  return { type: 'tool', id, name: call.name, state: 'running', input, ...title };
}

/** Only the Host's own words tell a refusal or a stop from a failure. */
export function failureOf(output: string): ToolPart['state'] {
  if (output.startsWith('Error: the user rejected ')) return 'denied';
  const stopped = /^Error: (tool call aborted|approval for .* was cancelled)/.test(output);
  return stopped ? 'stopped' : 'failed';
}
