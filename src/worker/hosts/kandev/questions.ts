// Questions that an agent asks together are a row each, and take one answer for all.

import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { Answer, PendingRequest } from '../../../shared/model.ts';
import { parse } from '../../../shared/wire/http.ts';
import { type KandevApi, listOf, notPending, text } from './api.ts';
import type { KandevMessage } from './rows.ts';

const AskedQuestion = v.object({
  pending_id: v.string(),
  status: text,
  context: text,
  question_index: v.optional(v.number(), 0),
  question_total: v.optional(v.number(), 1),
  question: v.object({
    id: v.string(),
    prompt: v.string(),
    options: listOf(v.object({ option_id: v.string(), label: v.string(), description: text })),
  }),
});
type AskedQuestion = v.InferOutput<typeof AskedQuestion>;
const Receipt = v.object({ claimed: v.optional(v.boolean(), true) });

export interface Questions {
  readonly request: PendingRequest & { readonly type: 'question' };
  readonly asked: readonly AskedQuestion[];
}

/** The sets that are whole and unanswered. */
export function questionsIn(messages: readonly KandevMessage[]): Questions[] {
  const sets = new Map<string, AskedQuestion[]>();
  for (const { metadata } of messages) {
    const { success, output: asked } = v.safeParse(AskedQuestion, metadata);
    if (!success || (asked.status || 'pending') !== 'pending') continue;
    sets.set(asked.pending_id, [...(sets.get(asked.pending_id) ?? []), asked]);
  }
  return [...sets]
    .filter(([, set]) => set.length === set[0]?.question_total)
    .map(([id, set]) => {
      const asked = set.toSorted((a, b) => a.question_index - b.question_index);
      const questions = asked.map(({ question, context }, index) => ({
        id: question.id,
        text: context && index === 0 ? `${context}\n\n${question.prompt}` : question.prompt,
        options: question.options.map(({ label, description }) => ({ label, description })),
        freeText: true,
      }));
      return { asked, request: { type: 'question', id, questions } };
    });
}

/** Without an answer, it dismisses the questions. */
export async function answerQuestions(
  link: KandevApi,
  { request, asked }: Questions,
  answer?: Answer,
): Promise<void> {
  if (answer && answer.type !== 'question') {
    throw new ThroughlineError('invalid', `A question takes no ${answer.type} answer.`);
  }
  const answers = asked.map(({ question: { id, options } }) => {
    const given = answer && Object.hasOwn(answer.answers, id) ? answer.answers[id]! : [];
    const chosen = options.filter(({ label }) => given.includes(label));
    return {
      question_id: id,
      selected_options: chosen.map(({ option_id }) => option_id),
      custom_text: given.filter((words) => !chosen.some(({ label }) => label === words)).join('\n'),
    };
  });
  const path = `/clarification/${encodeURIComponent(request.id)}/respond`;
  const reply = await link
    .http(path, answer ? { answers } : { rejected: true })
    .catch((error: Error) => {
      throw /not_active|request not found/.test(error.message) ? notPending() : error;
    });
  // A second answer succeeds too, and changes nothing.
  if (!parse(Receipt, reply, 'receipt').claimed) throw notPending();
}
