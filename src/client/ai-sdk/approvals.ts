// A Host's permission requests, as the AI SDK's tool approvals.

import { ThroughlineError } from '../../shared/errors.ts';
import type { PendingRequest } from '../../shared/model.ts';
import type { UIMessage, UIPart, UIToolPart } from '../../shared/ui-messages/index.ts';

export type Permission = Extract<PendingRequest, { type: 'permission' }>;

/** Whether its answer can wait for the next prompt, as on a chat route, where the page goes on. */
export function isDeferrable(request: PendingRequest): boolean {
  return request.type !== 'question' && request.deferrable === true;
}

/** Shows each request on the call that it is about, or on a call made up for it. */
export function withApprovals(
  messages: UIMessage[],
  requests: readonly PendingRequest[],
): UIMessage[] {
  const permissions = requests.filter((request) => request.type === 'permission');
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

/** The newest call that passes `test`. */
export function findCall(
  messages: UIMessage[],
  test: (call: UIToolPart) => boolean,
): UIToolPart | undefined {
  const fits = (part: UIPart): part is UIToolPart => isTool(part) && test(part);
  return messages.findLast(({ parts }) => parts.some(fits))?.parts.findLast(fits);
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

export function isTool(part: UIPart): part is UIToolPart {
  return 'toolCallId' in part;
}
