// A Host's permission requests, as the AI SDK's tool approvals.

import { ThroughlineError } from '../../shared/errors.ts';
import type { PendingRequest } from '../../shared/model.ts';
import type { UIMessage, UIPart, UIToolPart } from '../../shared/ui-messages/index.ts';

export type Permission = Extract<PendingRequest, { type: 'permission' }>;

export function permissionsIn(requests: readonly PendingRequest[]): Permission[] {
  return requests.filter((request) => request.type === 'permission');
}

/** Shows each request on the call that it is about, or on a call made up for it. */
export function withApprovals(messages: UIMessage[], permissions: Permission[]): UIMessage[] {
  const [first] = permissions;
  if (!first) return messages;
  const last = messages.at(-1);
  const reply: UIMessage =
    last?.role === 'assistant' ? last : { id: first.id, role: 'assistant', parts: [] };
  const parts = [...reply.parts];
  for (const { id, toolId, title, detail } of permissions) {
    const asking = { state: 'approval-requested', approval: { id } } as const;
    const index = parts.findLastIndex((part) => isTool(part) && part.toolCallId === toolId);
    const call = parts[index] as UIToolPart | undefined;
    if (!call) {
      parts.push({
        type: 'dynamic-tool',
        toolName: title,
        toolCallId: id,
        input: detail,
        ...asking,
      });
    } else if (!('approval' in call)) parts[index] = { ...call, ...asking };
  }
  return [...(reply === last ? messages.slice(0, -1) : messages), { ...reply, parts }];
}

/** The call that waits for the approval with this id. */
export function callAwaiting(messages: UIMessage[], approvalId: string): UIToolPart | undefined {
  return messages
    .flatMap(({ parts }) => parts.filter(isTool))
    .findLast((call) => call.state === 'approval-requested' && call.approval.id === approvalId);
}

/** The SDK's answer is about one call, so it never picks an option that holds for later ones. */
export function optionFor({ options }: Permission, approved: boolean): string {
  const fitting = options.filter(({ allows, lasting }) => allows === approved && !lasting);
  const option = fitting.find(({ lasting }) => lasting === false) ?? fitting[0];
  if (option) return option.id;
  throw new ThroughlineError(
    'unsupported',
    `The Host offers no way to ${approved ? 'allow' : 'deny'} only this call. Choose one of the ` +
      "request's options with `session.answer`.",
  );
}

function isTool(part: UIPart): part is UIToolPart {
  return 'toolCallId' in part;
}
