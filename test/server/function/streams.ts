// Random UI message streams that keep the SDK's rules, and chunks that break them.
import fc from 'fast-check';
import { jsonWith, text } from '../../ui-messages/messages.ts';

const { json, object } = jsonWith('a', 'b', 'id', 'type', 'ключ');
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });

/** Raw material for one move. `pick` chooses among whatever is open at the time. */
const material = fc.record({
  pick: fc.nat(20),
  flag: fc.boolean(),
  text,
  json,
  object,
  title: maybe(text),
  providerMetadata: maybe(fc.record({ acme: object })),
});

const oneOf = (items, pick) => items[pick % items.length];
const callIn = ({ calls }, pick, ...states) =>
  oneOf(
    calls.filter((call) => states.includes(call.state)),
    pick,
  );

function newCall(open, { pick, flag }) {
  // As some providers do, every step numbers its calls from the start.
  const toolCallId = `call-${open.callsInStep++}`;
  open.calls = open.calls.filter((call) => call.toolCallId !== toolCallId);
  const call = { toolCallId, toolName: `look-up${pick % 2}`, dynamic: flag || undefined };
  open.calls.push(call);
  return call;
}

function giveInput(type, state) {
  return (open, made) => {
    const call = callIn(open, made.pick, 'streaming') ?? newCall(open, made);
    const { toolCallId, toolName, dynamic } = Object.assign(call, { state });
    const { title, providerMetadata, object: input } = made;
    const error = state === 'ended' && { errorText: made.text };
    return { type, toolCallId, toolName, dynamic, title, providerMetadata, input, ...error };
  };
}

function conclude(chunkOf) {
  return (open, made) => {
    const call = callIn(open, made.pick, 'called', 'allowed');
    const chunk = call && { toolCallId: call.toolCallId, ...chunkOf(made) };
    if (call) call.state = chunk.preliminary ? 'allowed' : 'ended';
    return chunk;
  };
}

/** Each gives the next chunk, or nothing if the rules do not allow that move now. */
const MOVES = {
  begin(open, { pick, flag, providerMetadata }) {
    const part = { kind: flag ? 'text' : 'reasoning', id: `part-${pick % 3}` };
    open.texts = open.texts.filter(({ kind, id }) => kind !== part.kind || id !== part.id);
    open.texts.push(part);
    return { type: `${part.kind}-start`, id: part.id, providerMetadata };
  },
  delta(open, { pick, text, providerMetadata }) {
    const part = oneOf(open.texts, pick);
    return part && { type: `${part.kind}-delta`, id: part.id, delta: text, providerMetadata };
  },
  end(open, { pick, flag, providerMetadata }, version) {
    const part = oneOf(open.texts, pick);
    open.texts = open.texts.filter((other) => other !== part);
    const cites = version >= 7 && flag && part?.kind === 'text';
    const citations = cites ? [{ sourceId: 'source-1' }] : undefined;
    return part && { type: `${part.kind}-end`, id: part.id, providerMetadata, citations };
  },
  step(open, { pick, flag, text: value }, version) {
    const { toolCallId, toolName } = callIn(open, pick, 'called') ?? {};
    const result = { type: 'tool-result', toolCallId, toolName, output: { type: 'text', value } };
    const running = flag ? { runningToolResults: [result] } : { lateToolCallIds: [toolCallId] };
    if (version < 7) open.texts = [];
    open.calls = open.calls.filter((call) => call.state !== 'streaming');
    open.callsInStep = 0;
    return [
      { type: 'finish-step', ...(version >= 7 && toolCallId && running) },
      { type: 'start-step' },
    ];
  },
  startInput(open, made) {
    const call = newCall(open, made);
    const chunk = { type: 'tool-input-start', ...call, title: made.title };
    const unsent = JSON.stringify(made.object, undefined, made.pick % 2);
    Object.assign(call, { state: 'streaming', unsent });
    const { providerMetadata, object: toolMetadata } = made;
    return { ...chunk, providerMetadata, toolMetadata, providerExecuted: made.pick % 5 === 0 };
  },
  inputDelta(open, { pick }) {
    const call = callIn(open, pick, 'streaming');
    if (!call) return undefined;
    const inputTextDelta = call.unsent.slice(0, pick);
    call.unsent = call.unsent.slice(pick);
    return { type: 'tool-input-delta', toolCallId: call.toolCallId, inputTextDelta };
  },
  input: giveInput('tool-input-available', 'called'),
  inputError: giveInput('tool-input-error', 'ended'),
  output: conclude(({ json: output, flag, providerMetadata }) => ({
    type: 'tool-output-available',
    output,
    preliminary: flag || undefined,
    providerMetadata,
  })),
  outputError: conclude(({ text: errorText, providerMetadata }) => ({
    type: 'tool-output-error',
    errorText,
    providerMetadata,
  })),
  askApproval(open, { pick, flag, text: signature, title }, version) {
    const call = callIn(open, pick, 'called');
    if (!call || call.approvalId) return undefined;
    const approvalId = `approval-${open.approvals++}`;
    const { toolCallId } = Object.assign(call, { state: 'asked', approvalId });
    const reason = version >= 7 ? title : undefined;
    const request = { type: 'tool-approval-request', toolCallId, approvalId, signature, reason };
    if (version < 7 || pick % 2) return request;
    call.state = flag ? 'allowed' : 'ended';
    return [
      { ...request, isAutomatic: true },
      { type: 'tool-approval-response', approvalId, approved: flag, reason },
      ...(flag ? [] : [{ type: 'tool-output-denied', toolCallId }]),
    ];
  },
  source: (_, { flag, text, title, providerMetadata }) => ({
    sourceId: 'source-1',
    providerMetadata,
    ...(flag
      ? { type: 'source-url', url: 'https://example.com/', title }
      : { type: 'source-document', mediaType: 'application/pdf', title: text, filename: title }),
  }),
  file: (_, { flag, title, providerMetadata }, version) => ({
    filename: version >= 7 && !flag ? title : undefined,
    type: version >= 7 && flag ? 'reasoning-file' : 'file',
    url: 'data:image/png;base64,AAEC',
    mediaType: 'image/png',
    providerMetadata,
  }),
  data: (_, { pick, flag, json: data }) => ({
    type: flag ? 'data-weather' : 'data-to-do',
    id: [undefined, 'one', 'two'][pick % 3],
    transient: pick % 7 === 0 || undefined,
    data,
  }),
  metadata: (_, { object: messageMetadata }) => ({ type: 'message-metadata', messageMetadata }),
  rare(open, { pick, text, providerMetadata }, version) {
    if (pick % 4 === 0) return { type: 'error', errorText: text };
    if (version < 7) return undefined;
    if (pick % 4 === 1) return { type: 'custom', kind: 'acme.compaction', providerMetadata };
    if (pick % 4 === 2)
      return { type: 'steering-message', id: 's', parts: [{ type: 'text', text }] };
    Object.assign(open, { texts: [], calls: [] });
    return { type: 'reset-step' };
  },
};

const FREQUENT = ['delta', 'delta', 'inputDelta', 'inputDelta', 'input', 'output'];

export function streams(version) {
  const move = fc.tuple(fc.constantFrom(...Object.keys(MOVES), ...FREQUENT), material);
  const moves = fc.array(move, { maxLength: 40, size: 'max' });
  return fc.tuple(maybe(object), moves, object).map(([first, moves, last]) => {
    const open = { texts: [], calls: [], callsInStep: 0, approvals: 0 };
    const chunks = [
      { type: 'start', messageId: 'reply-1', messageMetadata: first },
      { type: 'start-step' },
      ...moves.flatMap(([name, made]) => MOVES[name](open, made, version) ?? []),
      { type: 'text-start', id: 'last' },
      { type: 'text-delta', id: 'last', delta: 'The end.' },
      { type: 'finish', messageMetadata: last },
    ];
    return JSON.parse(JSON.stringify(chunks));
  });
}

export const faults = fc.constantFrom(
  { type: 'text-delta', id: 'never-begun', delta: 'x' },
  { type: 'text-end', id: 'never-begun' },
  { type: 'reasoning-delta', id: 'last', delta: 'x' },
  { type: 'reasoning-end', id: 'never-begun' },
  { type: 'tool-input-delta', toolCallId: 'never-called', inputTextDelta: '{' },
  { type: 'tool-output-available', toolCallId: 'never-called', output: 1 },
  { type: 'tool-output-error', toolCallId: 'never-called', errorText: 'x' },
  { type: 'tool-output-denied', toolCallId: 'never-called' },
  { type: 'tool-approval-request', toolCallId: 'never-called', approvalId: 'x' },
);
