import type * as acp from '@agentclientprotocol/sdk';
import { LIMITS } from '../../../src/shared/limits.ts';
import type { Part } from '../../../src/shared/model.ts';
import { placeholder } from '../../../src/shared/placeholder.ts';

/** Leaves room for the rest of a row within the limit that clients apply. */
export const CONTENT_CHARS = LIMITS.rowChars - 1024;

export function toPart(block: acp.ContentBlock): Part {
  switch (block.type) {
    case 'text':
      return { type: 'text', text: block.text };
    case 'image':
    case 'audio':
      return embedded(block.mimeType, block.data);
    case 'resource_link':
      return { type: 'source', url: block.uri, title: block.title ?? block.name };
    case 'resource': {
      const { resource } = block;
      const file =
        'text' in resource
          ? embedded(
              resource.mimeType ?? 'text/plain',
              Buffer.from(resource.text).toString('base64'),
            )
          : embedded(resource.mimeType ?? 'application/octet-stream', resource.blob);
      return { ...file, name: resource.uri };
    }
  }
}

export function bounded(part: Part, room = CONTENT_CHARS): Part {
  return sizeOf(part) > room ? placeholder('oversized') : part;
}

export function sizeOf(part: Part): number {
  return ('text' in part && typeof part.text === 'string' ? part.text : JSON.stringify(part))
    .length;
}

function embedded(mediaType: string, base64: string) {
  return { type: 'file', mediaType, url: `data:${mediaType};base64,${base64}` } as const;
}
