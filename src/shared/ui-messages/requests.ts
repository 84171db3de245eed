// The calls of a reply that wait for the user, as requests, and what their answers make of them.

import type { Answer, JsonObject, PendingRequest } from '../model.ts';
import type { ToolChunk } from './chunks.ts';
import { arranged } from './fields.ts';
import { extrasOf, toUIParts } from './parts.ts';
import { isCall, split, toolNameOf } from './rows.ts';
import { advance } from './tool-calls.ts';
import type { AnyPart, MessageRow, NewRow, UIMessage } from './types.ts';

export type CallRequest = Extract<PendingRequest, { type: 'permission' | 'tool' }>;

/** What a reply waits for once its stream has ended: approvals, and the results of a page's tools. */
export function requestsOf({ parts }: Pick<UIMessage, 'parts'>): CallRequest[] {
  return (parts as AnyPart[]).filter(isCall).flatMap((call) => requestFor(call) ?? []);
}

export function requestFor(call: AnyPart): CallRequest | undefined {
  const { state, input, providerExecuted } = call;
  const toolId = call.toolCallId as string;
  const name = toolNameOf(call);
  if (state === 'input-available' && !providerExecuted) {
    return { type: 'tool', id: toolId, toolId, name, input };
  }
  if (state !== 'approval-requested') return undefined;
  const { id, requestReason: why } = call.approval as { id: string; requestReason?: string };
  return {
    type: 'permission',
    id,
    toolId,
    title: `${(call.title as string | undefined) ?? name}${why ? `: ${why}` : ''}`,
    detail: JSON.stringify(input, undefined, 2),
    options: [
      { id: 'allow', label: 'Allow', allows: true, lasting: false },
      { id: 'deny', label: 'Deny', allows: false, lasting: false },
    ],
  };
}

/** The row of a call, with the answer to its request filled in. */
export function withAnswer(row: MessageRow, answer: Answer): Omit<NewRow, 'role'> {
  const { shown, part, keys } = split(answered(toUIParts(row).at(-1) as AnyPart, answer));
  return { parts: shown ? [shown] : [], data: { ui: arranged({ ...extrasOf(row), part, keys }) } };
}

function answered(call: AnyPart, answer: Answer): AnyPart {
  const { optionId, reason, result: output = null, error: errorText } = answer as JsonObject;
  const outcome =
    errorText === undefined
      ? { type: 'tool-output-available', output }
      : { type: 'tool-output-error', errorText };
  const verdict = { type: 'tool-approval-response', approved: optionId === 'allow', reason };
  return advance(call, (answer.type === 'tool' ? outcome : verdict) as ToolChunk);
}
