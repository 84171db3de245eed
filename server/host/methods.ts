import { randomUUID } from 'node:crypto';
import * as v from 'valibot';
import { ThroughlineError } from '../../src/shared/errors.ts';
import type { Scheduler } from './scheduler.ts';
import type { State } from './state.ts';

export type Method = (params: unknown) => unknown;

export const Id = v.pipe(
  v.string(),
  v.regex(/^[^\p{Cc}\p{Cs}]{1,200}$/u, 'An id has 1 to 200 printable characters'),
);

const Prompt = v.object({
  id: Id,
  parts: v.pipe(
    v.array(v.object({ type: v.literal('text', 'This Host takes only text'), text: v.string() })),
    v.maxLength(1000),
  ),
});

/** A method whose parameters are validated first. */
export function method<Entries extends v.ObjectEntries>(
  entries: Entries,
  run: (params: v.InferOutput<v.ObjectSchema<Entries, undefined>>) => unknown,
): Method {
  const schema = v.object(entries);
  return (params) => {
    const result = v.safeParse(schema, params ?? {}, { abortEarly: true });
    if (result.success) return run(result.output);
    const [issue] = result.issues;
    const where = v.getDotPath(issue) ?? 'params';
    throw new ThroughlineError('invalid', `${where}: ${issue.message.slice(0, 200)}.`);
  };
}

/** The methods that do not depend on the connection. */
export function hostMethods(state: State, scheduler: Scheduler): Record<string, Method> {
  const { prompts, requests, rows, sessions } = state;
  const session = v.pipe(
    Id,
    v.transform((id) => sessions.get(id).id),
  );
  const title = v.optional(v.pipe(v.string(), v.maxLength(1000)));
  const limit = v.optional(v.pipe(v.number(), v.integer(), v.minValue(1)));
  const answer = v.object({ optionId: v.string() });

  function senderOf(id: string): { sessionId: string; name: string } {
    return { sessionId: id, name: sessions.get(id).title ?? 'Another session' };
  }

  return {
    list: () => sessions.list(),
    create: method({ session: v.optional(Id), title }, (p) =>
      sessions.create(p.session ?? randomUUID(), p.title),
    ),
    delete: method({ session }, (p) => {
      sessions.delete(p.session);
      scheduler.abandon(p.session);
    }),
    page: method({ session, cursor: v.optional(v.string()), limit }, (p) =>
      rows.page(p.session, p.cursor, p.limit),
    ),
    send: method({ session, prompt: Prompt, from: v.optional(Id) }, (p) => {
      const sender = p.from === undefined ? undefined : senderOf(p.from);
      prompts.accept(p.session, { ...p.prompt, sender });
      scheduler.wake(p.session);
      return { delivery: prompts.delivery(p.session, p.prompt.id) };
    }),
    lookup: method({ session, prompt: Id }, (p) => ({
      delivery: prompts.delivery(p.session, p.prompt),
    })),
    stop: method({ session }, (p) => scheduler.stop(p.session)),
    requests: method({ session }, (p) => requests.list(p.session)),
    answer: method({ session, request: v.string(), answer }, (p) =>
      requests.answer(p.session, p.request, p.answer.optionId),
    ),
  };
}
