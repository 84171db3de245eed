// How each chunk changes a tool call, by the AI SDK's rules.

import type { JsonObject } from '../model.ts';
import type { Chunk, ToolChunk } from './chunks.ts';
import { arranged, without } from './fields.ts';
import type { AnyPart } from './types.ts';

/** A chunk's fields that are placed by name. Any other goes on the call as it is. */
const PLACED = (
  'type toolCallId toolName dynamic title input output errorText preliminary inputEncoding ' +
  'providerExecuted providerMetadata toolMetadata approvalId approvalDescriptor inputSchemaInput ' +
  'reason isAutomatic signature approved state approval'
).split(' ');

type Restating = Chunk<
  `tool-input-${'start' | 'available' | 'error'}` | `tool-output-${'available' | 'error'}`
>;

export function advance(call: AnyPart, chunk: ToolChunk): AnyPart {
  if (chunk.type !== 'tool-input-delta') {
    return { ...call, ...changeBy(chunk, call), ...without(chunk, PLACED) };
  }
  // The input so far is worked out when the row is read, or each piece would cost the whole.
  const rawInput = ((call.rawInput as string | undefined) ?? '') + chunk.inputTextDelta;
  return { ...call, input: undefined, rawInput };
}

function changeBy(chunk: Exclude<ToolChunk, Chunk<'tool-input-delta'>>, call: AnyPart): JsonObject {
  const restated = (state: string, fields: JsonObject) => ({
    ...restate(call, chunk as Restating, state),
    ...fields,
  });
  const { input, output, errorText, preliminary } = chunk;
  const title = chunk.title ?? call.title;
  switch (chunk.type) {
    case 'tool-input-start': {
      const inputEncoding = chunk.inputEncoding ?? undefined;
      return restated('input-streaming', { title, input: undefined, inputEncoding });
    }
    case 'tool-input-available':
      return restated('input-available', { title, input });
    case 'tool-input-error':
      return restated('output-error', { input, errorText });
    case 'tool-output-available':
      return restated('output-available', { output, preliminary: preliminary ?? undefined });
    case 'tool-output-error':
      return restated('output-error', { errorText });
    case 'tool-output-denied':
      return { state: 'output-denied' };
    case 'tool-approval-request': {
      const approval = arranged({
        id: chunk.approvalId,
        descriptor: chunk.approvalDescriptor ?? undefined,
        inputSchemaInput: chunk.inputSchemaInput,
        requestReason: chunk.reason ?? undefined,
        isAutomatic: chunk.isAutomatic || undefined,
        signature: chunk.signature ?? undefined,
      });
      return { state: 'approval-requested', approval };
    }
    case 'tool-approval-response': {
      const answer = arranged({ approved: chunk.approved, reason: chunk.reason ?? undefined });
      return {
        state: 'approval-responded',
        approval: { ...(call.approval as JsonObject), ...answer },
        providerExecuted: chunk.providerExecuted ?? call.providerExecuted,
        callProviderMetadata: chunk.providerMetadata ?? call.callProviderMetadata,
      };
    }
  }
}

/** A new state, without the output of the one before. */
function restate(call: AnyPart, chunk: Restating, state: string): JsonObject {
  const metadata = state.startsWith('output') ? 'resultProviderMetadata' : 'callProviderMetadata';
  const toolName = chunk.type.startsWith('tool-input') && (chunk.toolName as string);
  return {
    ...(toolName !== false &&
      (call.type === 'dynamic-tool' ? { toolName } : { type: `tool-${toolName}` })),
    state,
    output: undefined,
    rawInput: undefined,
    inputEncoding: undefined,
    errorText: undefined,
    providerExecuted: chunk.providerExecuted ?? call.providerExecuted,
    preliminary: undefined,
    toolMetadata: chunk.toolMetadata ?? call.toolMetadata,
    [metadata]: chunk.providerMetadata ?? call[metadata],
  };
}

export function isOpen({ state, preliminary }: AnyPart): boolean {
  return !(state as string).startsWith('output') || preliminary === true;
}
