// An agent's form (an elicitation, in ACP's words) as our questions, and the answers as its values.

import type * as acp from '@agentclientprotocol/sdk';
import * as v from 'valibot';
import type { Question } from '../../../src/shared/model.ts';
import type { RunnerSession } from '../../host/agent.ts';
import type { Recorder } from './recorder.ts';

const SKIP = 'Skip';

const text = v.nullish(v.string());
const Choices = v.nullish(
  v.array(v.object({ const: v.string(), title: v.string(), description: text })),
);
const Values = v.nullish(v.array(v.string()));

const Property = v.object({
  type: v.string(),
  title: text,
  description: text,
  enum: Values,
  oneOf: Choices,
  items: v.nullish(v.object({ enum: Values, anyOf: Choices })),
  minimum: v.nullish(v.number()),
  maximum: v.nullish(v.number()),
});
type Property = v.InferOutput<typeof Property>;

const Form = v.object({
  requestedSchema: v.object({
    properties: v.nullish(v.record(v.string(), Property), {}),
    required: v.nullish(v.array(v.string()), []),
  }),
});

interface FormField extends Property {
  readonly id: string;
  readonly optional: boolean;
  /** Claude Code follows each choice with a property of this name, for an answer of the user's own. */
  readonly ownAnswerId: string | undefined;
}

type FormValues = Record<string, acp.ElicitationContentValue>;

export async function askForm(
  session: RunnerSession,
  recorder: Recorder,
  request: acp.CreateElicitationRequest,
  signal: AbortSignal,
): Promise<acp.CreateElicitationResponse> {
  const form = v.safeParse(Form, request);
  if (!form.success) return { action: 'decline' };
  const fields = fieldsOf(form.output);
  if (fields.length === 0) return confirm(session, request.message, signal);

  for (let lead = request.message; ;) {
    const questions = fields.map((field, index) => toQuestion(field, index === 0 ? lead : ''));
    const answer = await session.ask({ type: 'question', questions }, signal);
    if (answer?.type !== 'question') return { action: 'cancel' };
    const contents = fields.map((field) => toContent(field, answer.answers[field.id] ?? []));
    const unfit = fields.find((_, index) => !contents[index]);
    if (!unfit) {
      // A request goes once it is answered, so this is the only record of both.
      for (const { id, text } of questions) {
        recorder.notice('info', `${text}\nAnswer: ${(answer.answers[id] ?? []).join(', ')}`);
      }
      return { action: 'accept', content: Object.assign({}, ...contents) };
    }
    lead = `The answer for "${unfit.title ?? unfit.id}" does not fit.\n${request.message}`;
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

function fieldsOf({
  requestedSchema: { properties, required },
}: v.InferOutput<typeof Form>): FormField[] {
  const fields = Object.entries(properties).map(([id, property]) => ({
    ...property,
    id,
    optional: !required.includes(id),
    ownAnswerId:
      /^question_\d+$/.test(id) && properties[`${id}_custom`] ? `${id}_custom` : undefined,
  }));
  return fields.filter(({ id }) => !fields.some(({ ownAnswerId }) => ownAnswerId === id));
}

function toQuestion(field: FormField, lead: string): Question {
  const { id, title, description, ownAnswerId } = field;
  const options = choicesOf(field).map((choice) => ({
    label: choice.label,
    description: choice.description,
  }));
  // Claude Code's title is only a tag, and its question is the lead or the description.
  const heading = ownAnswerId ? undefined : (title ?? (description ? undefined : id));
  const lines = new Set([lead, heading, description, rangeOf(field)]);
  return {
    id,
    text: [...lines].filter(Boolean).join('\n'),
    options: canSkip(field) ? [...options, { label: SKIP }] : options,
    multiple: field.type === 'array',
    freeText: options.length === 0 || ownAnswerId !== undefined,
  };
}

function canSkip(field: FormField): boolean {
  return field.optional && !choicesOf(field).some(({ label }) => label === SKIP);
}

function choicesOf(field: FormField): { value: string; label: string; description?: string }[] {
  if (field.type === 'boolean') return ['Yes', 'No'].map((label) => ({ value: label, label }));
  const titled = (field.oneOf ?? field.items?.anyOf)?.map(
    ({ const: value, title, description }) => {
      // Claude Code joins a label and its description in this way.
      const joined = `${value} — `;
      return title.startsWith(joined)
        ? { value, label: value, description: title.slice(joined.length) }
        : { value, label: title, description: description ?? undefined };
    },
  );
  return (
    titled ?? (field.enum ?? field.items?.enum ?? []).map((value) => ({ value, label: value }))
  );
}

function rangeOf({ type, minimum, maximum }: FormField): string | undefined {
  if (type !== 'number' && type !== 'integer') return undefined;
  const bounds = [
    minimum != null && `at least ${minimum}`,
    maximum != null && `at most ${maximum}`,
  ];
  return [type === 'integer' ? 'A whole number' : 'A number', ...bounds].filter(Boolean).join(', ');
}

/** Undefined if the answer does not fit the field. */
function toContent(field: FormField, given: readonly string[]): FormValues | undefined {
  const labels = given.filter((label) => label !== SKIP || !canSkip(field));
  if (labels.length === 0) return field.optional ? {} : undefined;
  const choices = choicesOf(field);
  if (choices.length === 0) {
    const value = parse(field, labels);
    return value === undefined ? undefined : { [field.id]: value };
  }
  const values = labels.flatMap(
    (label) => choices.find((choice) => choice.label === label)?.value ?? [],
  );
  if (values.length < labels.length) {
    return field.ownAnswerId ? { [field.ownAnswerId]: labels.join(', ') } : undefined;
  }
  const [first = ''] = values;
  if (field.type === 'boolean') return { [field.id]: first === 'Yes' };
  return { [field.id]: field.type === 'array' ? values : first };
}

function parse(field: FormField, typed: string[]): acp.ElicitationContentValue | undefined {
  const [first = ''] = typed;
  if (field.type === 'array') return typed;
  if (field.type !== 'number' && field.type !== 'integer') return first;
  const number = first.trim() ? Number(first.normalize('NFKC')) : NaN;
  const isOfType = field.type === 'integer' ? Number.isInteger(number) : Number.isFinite(number);
  const inRange = number >= (field.minimum ?? -Infinity) && number <= (field.maximum ?? Infinity);
  return isOfType && inRange ? number : undefined;
}
