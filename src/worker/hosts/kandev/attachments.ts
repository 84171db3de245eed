// A file is uploaded ahead of its prompt, which then names it by the id that Kandev gave it.

import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { FilePart, PromptFile } from '../../../shared/model.ts';
import { PICTURE } from '../../../shared/wire/files.ts';
import { parse, readBlob, readJson } from '../../../shared/wire/http.ts';
import type { Transfer } from '../../connection/contract.ts';
import { ask, type KandevApi } from './api.ts';

const Task = v.object({ workspace_id: v.string() });
const Uploaded = v.object({ attachment_id: v.string() });

export async function upload(
  link: KandevApi,
  taskId: string,
  file: PromptFile,
  data: Blob,
  { signal, progress }: Transfer,
): Promise<string> {
  const body = new FormData();
  body.set('workspace_id', (await ask(link, 'task.get', { id: taskId }, Task)).workspace_id);
  body.set('mime_type', file.mediaType);
  body.set('kind', kindOf(file));
  body.set('file', data, file.name);
  const response = await link.fetch('/attachments', { method: 'POST', body, signal });
  progress(data.size);
  return parse(Uploaded, await readJson(response), 'upload').attachment_id;
}

export async function download(
  link: KandevApi,
  { ref }: FilePart,
  transfer: Transfer,
): Promise<Blob> {
  const id = encodeURIComponent(parse(v.string(), ref, 'file', 'invalid'));
  const response = await link.fetch(`/attachments/${id}/content`, { signal: transfer.signal });
  return readBlob(response, transfer.progress);
}

export function toAttachment(file: PromptFile): object {
  const { ref: attachment_id, name, mediaType: mime_type, size: size_bytes } = file;
  if (!attachment_id) throw new ThroughlineError('rejected', `${name} has not been uploaded.`);
  const type = kindOf(file);
  const delivery_mode = type === 'image' ? 'prompt' : 'path';
  return { type, attachment_id, name, mime_type, size_bytes, delivery_mode };
}

/** The agent is shown an image, and finds a resource as a file in its workspace. */
function kindOf({ mediaType }: PromptFile): string {
  return PICTURE.test(mediaType) ? 'image' : 'resource';
}
