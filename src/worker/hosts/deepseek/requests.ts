// The questions and approvals that wait, in every session. The Host replays them to a new socket.

import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { Answer, Json, PendingRequest } from '../../../shared/model.ts';
import { commandPreview, contentPreviews, note } from '../../../shared/wire/previews.ts';
import { notPending } from './rpc.ts';

const Shell = v.object({ command: v.string() });
const text = v.optional(v.string());
const Approval = v.object({
  approvalId: v.string(),
  toolName: v.string(),
  callId: text,
  reason: text,
});
const Questions = v.object({
  questions: v.array(
    v.object({
      id: v.string(),
      question: v.string(),
      detail: text,
      options: v.optional(v.array(v.object({ label: v.string(), description: text })), []),
      multiSelect: v.optional(v.boolean(), false),
    }),
  ),
});

const OUTCOMES = [
  { id: 'allowed-once', label: 'Allow once', allows: true, lasting: false },
  { id: 'rejected', label: 'Reject', allows: false, lasting: false },
];

/** A frame that asks. The answer quotes its `rpcId`. */
interface Asking {
  readonly rpcId: string;
  readonly payload: unknown;
}

/** An approval names its tool call only by id. The call itself is in the session's log. */
interface CallInputs {
  inputOf(callId: string): Json | undefined;
}

export class OpenRequests {
  /** By session, then by request. */
  readonly #waiting = new Map<string, Map<string, Asking>>();

  any(sessionId: string): boolean {
    return this.#waiting.has(sessionId);
  }

  of(sessionId: string, calls: CallInputs | undefined): PendingRequest[] {
    return Array.from(this.#waiting.get(sessionId)?.values() ?? [], (a) => toRequest(a, calls));
  }

  open(sessionId: string, asking: Asking, calls: CallInputs | undefined): PendingRequest {
    const request = toRequest(asking, calls);
    const waiting = this.#waiting.get(sessionId) ?? new Map();
    this.#waiting.set(sessionId, waiting.set(request.id, asking));
    return request;
  }

  /** Whether the request was waiting. */
  close(sessionId: string, id: string): boolean {
    const waiting = this.#waiting.get(sessionId);
    const closed = waiting?.delete(id) ?? false;
    if (waiting?.size === 0) this.#waiting.delete(sessionId);
    return closed;
  }

  response(sessionId: string, id: string, answer: Answer): { rpcId: string; value: object } {
    const waiting = this.#waiting.get(sessionId)?.get(id);
    if (!waiting) throw notPending();
    return { rpcId: waiting.rpcId, value: { sessionId, ...toValue(toRequest(waiting), answer) } };
  }
}

function toRequest({ rpcId, payload }: Asking, calls?: CallInputs): PendingRequest {
  if (v.is(Approval, payload)) {
    const { approvalId: id, toolName, callId = '', reason } = payload;
    const input = calls?.inputOf(callId);
    // Other tools have an argument called `command` too, such as an editor's "create".
    const isShell = /^(bash|pwsh)$/.test(toolName) && v.is(Shell, input);
    const call = isShell ? input.command : JSON.stringify(input, null, 2);
    const shown = isShell ? commandPreview(input) : contentPreviews(input);
    return {
      type: 'permission',
      id,
      ...(callId && { toolId: callId }),
      title: `Run ${toolName}`,
      detail: [call, reason].filter(Boolean).join('\n\n'),
      ...(shown.length > 0 && { previews: reason ? [...shown, note(reason)] : shown }),
      options: OUTCOMES,
    };
  }
  const asked = v.safeParse(Questions, payload);
  if (!asked.success) return { type: 'x-unreadable', id: rpcId };
  const questions = asked.output.questions.map(
    ({ id, question, detail, options, multiSelect }) => ({
      id,
      text: detail ? `${question}\n\n${detail}` : question,
      options,
      multiple: multiSelect,
      freeText: true,
    }),
  );
  return { type: 'question', id: rpcId, questions };
}

function toValue(request: PendingRequest, answer: Answer): object {
  if (request.type === 'permission' && answer.type === 'permission') {
    return { approvalId: request.id, outcome: answer.optionId };
  }
  if (request.type !== 'question' || answer.type !== 'question') {
    throw new ThroughlineError('invalid', `A ${request.type} takes no ${answer.type} answer.`);
  }
  const answers = request.questions.map(({ id, options }) => {
    const given = Object.hasOwn(answer.answers, id) ? answer.answers[id]! : [];
    const selected = given.filter((choice) => options.some(({ label }) => label === choice));
    const custom = given.filter((choice) => !selected.includes(choice)).join('\n');
    return { id, selected, ...(custom.trim() && { custom }) };
  });
  return { answer: { answers } };
}
