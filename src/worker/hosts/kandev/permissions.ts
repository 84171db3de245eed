// A permission request is a row of the transcript.

import * as v from 'valibot';
import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { Answer, PendingRequest } from '../../../shared/model.ts';
import { backwards } from './history.ts';
import { type Link, text } from './link.ts';
import type { Message } from './rows.ts';
import type { Session } from './sessions.ts';

const Request = v.object({
  request_id: text,
  pending_id: v.string(),
  status: text,
  options: v.array(v.object({ option_id: v.string(), name: text, kind: text })),
  action_details: v.nullish(v.object({ raw_input: v.optional(v.unknown()) })),
});

export interface Permission {
  readonly request: PendingRequest & { readonly type: 'permission' };
  readonly turnId: string;
  readonly ids: { readonly request_id: string; readonly pending_id: string };
}

/** The request that a message holds, unless it has been answered. */
export function permissionOf(message: Message): Permission | undefined {
  if (message.type !== 'permission_request') return undefined;
  const { success, output } = v.safeParse(Request, message.metadata);
  if (!success || (output.status || 'pending') !== 'pending') return undefined;
  const input = output.action_details?.raw_input;
  return {
    turnId: message.turn_id,
    ids: { request_id: output.request_id, pending_id: output.pending_id },
    request: {
      type: 'permission',
      id: message.id,
      title: message.content || 'Use a tool',
      ...(input != null && { detail: JSON.stringify(input, undefined, 2) }),
      options: output.options.map(({ option_id, name, kind }) => ({
        id: option_id,
        label: name || option_id,
        allows: kind.startsWith('allow'),
      })),
    },
  };
}

/** The row of an abandoned request stays unanswered for good, so only the last turn counts. */
export async function waitingIn(link: Link, session: Session): Promise<Permission[]> {
  if (!session.pending_action) return [];
  const waiting: Permission[] = [];
  let turn: string | undefined;
  for await (const message of backwards(link, session.id)) {
    turn ||= message.turn_id;
    if (message.turn_id && message.turn_id !== turn) break;
    const permission = permissionOf(message);
    if (permission) waiting.unshift(permission);
  }
  return waiting;
}

export async function respond(
  link: Link,
  session: Session,
  requestId: string,
  answer: Answer,
): Promise<void> {
  const found = (await waitingIn(link, session)).find(({ request }) => request.id === requestId);
  if (!found) throw notPending();
  const option = found.request.options.find(
    ({ id }) => answer.type === 'permission' && id === answer.optionId,
  );
  if (!option) throw new ThroughlineError('invalid', 'The request has no such option.');
  await reply(link, session, found, { option_id: option.id, rejected: !option.allows });
}

export async function withdrawAll(link: Link, session: Session): Promise<void> {
  for (const permission of await waitingIn(link, session)) {
    await reply(link, session, permission, { cancelled: true }).catch((error: unknown) => {
      if (!hasCode(error, 'not-pending')) throw error;
    });
  }
}

async function reply(link: Link, session: Session, { ids }: Permission, outcome: object) {
  const payload = { ...ids, ...outcome, task_id: session.task_id, session_id: session.id };
  await link.call('permission.respond', payload).catch((error: Error) => {
    const late = /permission_(already_resolved|resolution_in_progress|stale|not_found)/;
    throw late.test(error.message) ? notPending() : error;
  });
}

function notPending(): ThroughlineError {
  return new ThroughlineError('not-pending', 'The request was answered or withdrawn already.');
}
