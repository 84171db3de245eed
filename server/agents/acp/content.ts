import type * as acp from '@agentclientprotocol/sdk';
import type { Part } from '../../../src/shared/model.ts';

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

function embedded(mediaType: string, base64: string) {
  return { type: 'file', mediaType, url: `data:${mediaType};base64,${base64}` } as const;
}
