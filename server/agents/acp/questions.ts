// An agent's form (an elicitation, in ACP's words) as our questions, and the answers as its values.

import type * as acp from '@agentclientprotocol/sdk';
import * as v from 'valibot';
import type { Question } from '../../../src/shared/model.ts';
import type { RunnerSession } from '../../host/agent.ts';

const SKIP = 'Skip';

const text = v.nullish(v.string());
const Choices = v.nullish(
  v.array(v.object({ const: v.string(), title: v.string(), description: text })),
);
const Values = v.nullish(v.array(v.string()));

const Field = v.object({
  type: v.string(),
  title: text,
  description: text,
  enum: Values,
  oneOf: Choices,
  items: v.nullish(v.object({ enum: Values, anyOf: Choices })),
  minimum: v.nullish(v.number()),
  maximum: v.nullish(v.number()),
});
type Field = v.InferOutput<typeof Field>;

const Form = v.object({
  requestedSchema: v.object({
    properties: v.nullish(v.record(v.string(), Field), {}),
    required: v.nullish(v.array(v.string()), []),
  }),
});

export async function askForm(
  session: RunnerSession,
  request: acp.CreateElicitationRequest,
  signal: AbortSignal,
): Promise<acp.CreateElicitationResponse> {
  const form = v.safeParse(Form, request);
  if (!form.success) return { action: 'decline' };
  const { properties, required } = form.output.requestedSchema;
  const fields = Object.entries(properties);
  if (fields.length === 0) return confirm(session, request.message, signal);

  for (let lead = request.message; ;) {
    const questions = fields.map(([id, field], index) =>
      toQuestion(id, field, required.includes(id), index === 0 ? lead : undefined),
    );
    const answer = await session.ask({ type: 'question', questions }, signal);
    if (answer?.type !== 'question') return { action: 'cancel' };
    const content: Record<string, acp.ElicitationContentValue> = {};
    let complaint: string | undefined;
    for (const [id, field] of fields) {
      const given = (answer.answers[id] ?? []).filter(
        (label) => required.includes(id) || label !== SKIP,
      );
      if (given.length === 0) continue;
      const value = toValue(field, given);
      if (value === undefined)
        complaint = `"${given.join(', ')}" does not fit ${field.title ?? id}.`;
      else content[id] = value;
    }
    if (!complaint) return { action: 'accept', content };
    lead = `${complaint}\n${request.message}`;
  }
}

async function confirm(
  session: RunnerSession,
  title: string,
  signal: AbortSignal,
): Promise<acp.CreateElicitationResponse> {
  const options = [
    { id: 'accept', label: 'Accept', allows: true },
    { id: 'decline', label: 'Decline', allows: false },
  ];
  const answer = await session.ask({ type: 'permission', title, options }, signal);
  if (answer?.type !== 'permission') return { action: 'cancel' };
  return answer.optionId === 'accept' ? { action: 'accept', content: {} } : { action: 'decline' };
}

function toQuestion(id: string, field: Field, required: boolean, lead?: string): Question {
  const choices = choicesOf(field);
  const options = choices.map(({ label, description }) => ({ label, description }));
  const lines = new Set([lead, field.description ?? field.title ?? id, rangeOf(field)]);
  return {
    id,
    text: [...lines].filter(Boolean).join('\n'),
    options: required ? options : [...options, { label: SKIP }],
    multiple: field.type === 'array',
    freeText: choices.length === 0,
  };
}

function choicesOf(field: Field): { value: string; label: string; description?: string }[] {
  if (field.type === 'boolean') return ['Yes', 'No'].map((label) => ({ value: label, label }));
  const titled = (field.oneOf ?? field.items?.anyOf)?.map((choice) => ({
    value: choice.const,
    label: choice.title,
    description: choice.description ?? undefined,
  }));
  return (
    titled ?? (field.enum ?? field.items?.enum ?? []).map((value) => ({ value, label: value }))
  );
}

function rangeOf({ type, minimum, maximum }: Field): string | undefined {
  if (type !== 'number' && type !== 'integer') return undefined;
  const bounds = [
    minimum != null && `at least ${minimum}`,
    maximum != null && `at most ${maximum}`,
  ];
  return [type === 'integer' ? 'A whole number' : 'A number', ...bounds].filter(Boolean).join(', ');
}

/** Undefined if the answer is not of the field's type. */
function toValue(field: Field, labels: readonly string[]): acp.ElicitationContentValue | undefined {
  const choices = choicesOf(field);
  const values = labels.map((label) => choices.find((c) => c.label === label)?.value ?? label);
  const [first = ''] = values;
  if (field.type === 'array') return values;
  if (field.type === 'boolean') return first === 'Yes';
  if (field.type !== 'number' && field.type !== 'integer') return first;
  const number = first.trim() ? Number(first) : NaN;
  const isOfType = field.type === 'integer' ? Number.isInteger(number) : Number.isFinite(number);
  const inRange = number >= (field.minimum ?? -Infinity) && number <= (field.maximum ?? Infinity);
  return isOfType && inRange ? number : undefined;
}
