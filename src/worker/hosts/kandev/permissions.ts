// A permission request is a row of the transcript.

import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { Answer, PendingRequest, Preview } from '../../../shared/model.ts';
import { commandPreview, contentPreviews, note } from '../../../shared/wire/previews.ts';
import { type KandevApi, notPending, text } from './api.ts';
import type { KandevMessage } from './rows.ts';
import type { KandevSession } from './sessions.ts';

const Request = v.object({
  request_id: text,
  pending_id: v.string(),
  status: text,
  options: v.array(v.object({ option_id: v.string(), name: text, kind: text })),
  tool_call_id: text,
  action_type: text,
  action_details: v.nullish(v.object({ raw_input: v.optional(v.unknown()) })),
});

const BLIND_EDIT = note('Kandev has not passed on what this edit would change.');

export interface WaitingPermission {
  readonly request: PendingRequest & { readonly type: 'permission' };
  readonly ids: { readonly request_id: string; readonly pending_id: string };
}

/** The request that a message holds, unless it has been answered. `patches` are its call's. */
export function permissionOf(
  message: KandevMessage,
  patches: Preview[],
): WaitingPermission | undefined {
  const { success, output } = v.safeParse(Request, message.metadata);
  if (!success || (output.status || 'pending') !== 'pending') return undefined;
  const input = output.action_details?.raw_input;
  const previews = previewsOf(output.action_type, input, patches);
  return {
    ids: { request_id: output.request_id, pending_id: output.pending_id },
    request: {
      type: 'permission',
      id: message.id,
      ...(output.tool_call_id && { toolId: output.tool_call_id }),
      title: message.content || 'Use a tool',
      ...(input != null && { detail: JSON.stringify(input, undefined, 2) }),
      ...(previews.length > 0 && { previews }),
      options: output.options.map(({ option_id, name, kind }) => ({
        id: option_id,
        label: name || option_id,
        allows: kind.startsWith('allow'),
        ...(/_(once|always)$/.test(kind) && { lasting: kind.endsWith('_always') }),
      })),
    },
  };
}

function previewsOf(action: string, input: unknown, patches: Preview[]): Preview[] {
  if (action === 'command') return commandPreview(input);
  const previews = patches.length > 0 ? patches : contentPreviews(input);
  if (previews.length > 0 || action !== 'file_write') return previews;
  // Previews stand in for `detail`, which has at least the path.
  return input == null ? [BLIND_EDIT] : [note(JSON.stringify(input, undefined, 2)), BLIND_EDIT];
}

/** Without an answer, it withdraws the request. */
export async function answerPermission(
  link: KandevApi,
  session: KandevSession,
  { request, ids }: WaitingPermission,
  answer?: Answer,
): Promise<void> {
  const option = request.options.find(
    ({ id }) => answer?.type === 'permission' && id === answer.optionId,
  );
  if (answer && !option) throw new ThroughlineError('invalid', 'The request has no such option.');
  const outcome = option ? { option_id: option.id, rejected: !option.allows } : { cancelled: true };
  const payload = { ...ids, ...outcome, task_id: session.task_id, session_id: session.id };
  await link.call('permission.respond', payload).catch((error: Error) => {
    const late = /permission_(already_resolved|resolution_in_progress|stale|not_found)/;
    throw late.test(error.message) ? notPending() : error;
  });
}
