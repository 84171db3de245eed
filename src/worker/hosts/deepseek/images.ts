// Images are the only files that the Host takes, and only for a model that is set up to see them.

import * as v from 'valibot';
import { hasCode } from '../../../shared/errors.ts';
import type { FilePart } from '../../../shared/model.ts';
import { decodeFile } from '../../../shared/wire/files.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Rpc } from './rpc.ts';

const Settings = v.object({
  namespaces: v.array(v.object({ ns: v.string(), value: v.unknown() })),
});
const Models = v.object({ models: v.array(v.object({ inputModalities: v.array(v.string()) })) });
const Image = v.object({ data: v.string() });

/** DeepSeek's own models see images only if the settings say so. Another provider's may. */
export async function takesImages(rpc: Rpc, provider: string): Promise<boolean> {
  if (provider !== 'deepseek-official') return true;
  const settings = await rpc.call('settings.describe').catch((error: unknown) => {
    // A proxy may well keep the settings from the page.
    if (!hasCode(error, 'rejected', 'host-error')) throw error;
  });
  if (!v.is(Settings, settings)) return false;
  const section = settings.namespaces.find(({ ns }) => ns === 'llm-deepseek')?.value;
  return v.is(Models, section) && section.models.some((m) => m.inputModalities.includes('image'));
}

export async function readImage(
  rpc: Rpc,
  sessionId: string,
  { ref, mediaType }: FilePart,
): Promise<Blob> {
  const reply = await rpc.call('session.attachment', { sessionId, attachmentId: ref });
  return decodeFile(parse(Image, reply, 'image').data, mediaType);
}
