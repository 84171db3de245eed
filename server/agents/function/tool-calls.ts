// How each chunk changes a tool call, by the AI SDK's rules, and how a call is stored.

import type { Json, JsonObject, ToolPart } from '../../../src/shared/model.ts';
import type { ToolChunk } from './chunks.ts';

/** A JSON result is repeated as text, for readers that know only `output`, up to this length. */
const OUTPUT_CHARS = 64 * 1024;

/** What the Host shows for each of the SDK's states. It marks the first two if the turn ends. */
const STATES = {
  'input-streaming': 'pending',
  'approval-requested': 'pending',
  'approval-responded': 'pending',
  'input-available': 'running',
  'output-available': 'done',
  'output-error': 'failed',
  'output-denied': 'denied',
} as const;

/** The fields of the SDK's tool part. */
export interface ToolCall {
  readonly type?: 'dynamic-tool';
  readonly toolCallId: string;
  readonly toolName: string;
  readonly state: keyof typeof STATES;
  readonly title?: string;
  readonly input?: Json;
  readonly rawInput?: string;
  readonly inputEncoding?: string;
  readonly output?: Json;
  readonly preliminary?: Json;
  readonly errorText?: string;
  readonly approval?: JsonObject & { readonly id: string; readonly requestReason?: string };
  readonly providerExecuted?: Json;
  readonly toolMetadata?: Json;
  readonly callProviderMetadata?: Json;
  readonly resultProviderMetadata?: Json;
}

export function advance(call: ToolCall, chunk: ToolChunk): ToolCall {
  switch (chunk.type) {
    case 'tool-input-start':
      return {
        ...restate(call, chunk, 'input-streaming'),
        inputEncoding: chunk.inputEncoding ?? undefined,
      };
    case 'tool-input-delta':
      return { ...call, rawInput: (call.rawInput ?? '') + chunk.inputTextDelta };
    case 'tool-input-available':
      return { ...restate(call, chunk, 'input-available'), input: chunk.input };
    case 'tool-input-error': {
      const { input, errorText } = chunk;
      return { ...restate(call, chunk, 'output-error'), title: call.title, input, errorText };
    }
    case 'tool-output-available': {
      const { output, preliminary } = chunk;
      return {
        ...restate(call, chunk, 'output-available'),
        input: call.input,
        output,
        preliminary,
      };
    }
    case 'tool-output-error': {
      const { errorText } = chunk;
      return { ...restate(call, chunk, 'output-error'), input: call.input, errorText };
    }
    case 'tool-output-denied':
      return { ...call, state: 'output-denied' };
    case 'tool-approval-request': {
      const approval = {
        id: chunk.approvalId,
        descriptor: chunk.approvalDescriptor ?? undefined,
        inputSchemaInput: chunk.inputSchemaInput,
        requestReason: chunk.reason ?? undefined,
        isAutomatic: chunk.isAutomatic || undefined,
        signature: chunk.signature ?? undefined,
      };
      return { ...call, state: 'approval-requested', approval };
    }
    case 'tool-approval-response': {
      const { approvalId: id, approved, reason } = chunk;
      return {
        ...call,
        state: 'approval-responded',
        approval: { ...call.approval, id, approved, reason: reason ?? undefined },
        providerExecuted: chunk.providerExecuted ?? call.providerExecuted,
        callProviderMetadata: chunk.providerMetadata ?? call.callProviderMetadata,
      };
    }
  }
}

/** The call in a new state, without the input and output of the one before. */
function restate(
  call: ToolCall,
  chunk: Extract<
    ToolChunk,
    { type: `tool-${'input' | 'output'}-${'start' | 'available' | 'error'}` }
  >,
  state: ToolCall['state'],
): ToolCall {
  const metadata = state.startsWith('output') ? 'resultProviderMetadata' : 'callProviderMetadata';
  return {
    type: call.type,
    toolCallId: call.toolCallId,
    toolName: 'toolName' in chunk ? chunk.toolName : call.toolName,
    state,
    title: ('title' in chunk ? chunk.title : undefined) ?? call.title,
    approval: call.approval,
    providerExecuted: chunk.providerExecuted ?? call.providerExecuted,
    toolMetadata: chunk.toolMetadata ?? call.toolMetadata,
    callProviderMetadata: call.callProviderMetadata,
    resultProviderMetadata: call.resultProviderMetadata,
    [metadata]: chunk.providerMetadata ?? call[metadata],
  };
}

export function isOpen({ state, preliminary }: ToolCall): boolean {
  return !state.startsWith('output') || preliminary === true;
}

/** The part that every client can show, and the fields that it has no place for. */
export function splitCall(call: ToolCall): { part: ToolPart; rest: JsonObject } {
  const { toolCallId: id, toolName: name, title, input, output, errorText, ...rest } = call;
  const result = typeof output === 'string' ? undefined : output;
  // A result that is still growing gets no text: its JSON does not grow at the end, so each version
  // would be sent whole.
  const text = result === undefined ? (output as string | undefined) : asText(result, isOpen(call));
  const state = call.preliminary === true ? 'running' : STATES[call.state];
  const part = { type: 'tool', id, name, state, title, input, result } as const;
  return { part: { ...part, output: errorText ?? text }, rest };
}

function asText(result: Json, growing: boolean): string | undefined {
  if (growing) return undefined;
  const text = JSON.stringify(result, undefined, 2);
  return text.length > OUTPUT_CHARS ? `${text.slice(0, OUTPUT_CHARS)}\n… (cut short)` : text;
}
