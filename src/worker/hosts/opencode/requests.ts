import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { Answer, PendingRequest, Preview } from '../../../shared/model.ts';

export const Asked = v.looseObject({
  id: v.string(),
  sessionID: v.string(),
  tool: v.fallback(
    v.optional(v.object({ messageID: v.string(), callID: v.optional(v.string()) })),
    undefined,
  ),
});
export type Asked = v.InferOutput<typeof Asked>;

const text = v.optional(v.string());
const Permission = v.object({
  permission: v.fallback(v.string(), 'this action'),
  patterns: v.fallback(v.array(v.string()), []),
  always: v.fallback(v.array(v.string()), []),
  metadata: v.fallback(v.object({ command: text, diff: text, filepath: text }), {}),
});
const Questions = v.array(
  v.object({
    question: v.string(),
    options: v.array(v.object({ label: v.string(), description: v.optional(v.string()) })),
    multiple: v.optional(v.boolean(), false),
    custom: v.optional(v.boolean(), true),
  }),
);

export function readPermission(asked: Asked): PendingRequest {
  const { permission, patterns, always, metadata } = v.parse(Permission, asked);
  const { command, diff: patch, filepath: path } = metadata;
  const previews: Preview[] = [];
  if (command) previews.push({ type: 'command', command });
  if (patch) previews.push({ type: 'patch', patch, ...(path && { path }) });
  // Any other permission is about its patterns, such as folders outside the project.
  if (previews.length > 0 && !['bash', 'edit'].includes(permission)) {
    previews.push({ type: 'text', text: patterns.join('\n') });
  }
  return {
    type: 'permission',
    id: asked.id,
    ...(asked.tool?.callID && { toolId: asked.tool.callID }),
    title: `Allow ${permission}?`,
    detail: command ?? patch ?? patterns.join('\n'),
    ...(previews.length > 0 && { previews }),
    options: [
      { id: 'once', label: 'Allow', allows: true, lasting: false },
      ...(always.length
        ? [
            {
              id: 'always',
              label: `Always allow ${always.join(', ')}`,
              allows: true,
              lasting: true,
            },
          ]
        : []),
      { id: 'reject', label: 'Deny', allows: false, lasting: false },
    ],
  };
}

export function readQuestion({ id, questions }: Asked): PendingRequest {
  const result = v.safeParse(Questions, questions);
  if (!result.success) return { type: 'x-unreadable', id };
  return {
    type: 'question',
    id,
    questions: result.output.map(({ question, options, multiple, custom }, index) => ({
      id: String(index),
      text: question,
      options,
      multiple,
      freeText: custom,
    })),
  };
}

/** The call that gives `answer` to `request`. */
export function replyTo(request: PendingRequest, answer: Answer): { path: string; json: unknown } {
  const id = encodeURIComponent(request.id);
  if (request.type === 'permission' && answer.type === 'permission') {
    return { path: `/permission/${id}/reply`, json: { reply: answer.optionId } };
  }
  if (request.type === 'question' && answer.type === 'question') {
    const answers = request.questions.map((question) => answer.answers[question.id] ?? []);
    return { path: `/question/${id}/reply`, json: { answers } };
  }
  throw new ThroughlineError('invalid', `A ${answer.type} answer does not fit a ${request.type}.`);
}
