import { ThroughlineError } from '../../shared/errors.ts';
import type { Commands, Input, Output } from '../../shared/protocol.ts';
import type { Report } from '../../shared/snapshots.ts';
import * as actions from '../engine/actions.ts';
import type { Engine } from '../engine/engine.ts';
import type { OpenSession } from '../engine/open-session.ts';

export interface CommandContext {
  readonly engine: Engine;
  /** Aborts when the tab cancels the call, or leaves. */
  readonly signal: AbortSignal;
  opened(sessionId: string): OpenSession | undefined;
  /** Makes this tab the first to be asked for credentials. */
  askFirst(): void;
  describe(): Pick<Report, 'worker' | 'tabs'>;
  signOut(discardUnsent: boolean): Promise<void>;
}

type Handlers = {
  [Name in keyof Commands]: (input: Input<Name>, context: CommandContext) => Promise<Output<Name>>;
};

const handlers: Handlers = {
  create: (options, { engine }) => actions.create(engine, options),
  refresh(_, context) {
    context.askFirst();
    return actions.refresh(context.engine);
  },
  call: ({ method, params }, { engine }) => actions.call(engine, method, params),
  inspect: async (_, context) => ({
    ...(await actions.report(context.engine)),
    ...context.describe(),
  }),
  signOut: ({ discardUnsent }, context) => context.signOut(discardUnsent),
  send: ({ sessionId, prompt, intake }, { engine }) => engine.outbox.add(sessionId, prompt, intake),
  retry: ({ promptId, newId, edit }, { engine }) => engine.outbox.retry(promptId, newId, edit),
  discard: ({ promptId }, { engine }) => engine.outbox.discard(promptId),
  stop: ({ sessionId }, { engine }) => actions.stop(engine, sessionId),
  answer: ({ sessionId, requestId, answer }, { engine }) =>
    actions.answer(engine, sessionId, requestId, answer),
  keepOffline: ({ sessionId, keep }, { engine, signal }) =>
    actions.keepOffline(engine, sessionId, keep, signal),
  async loadOlder({ sessionId }, context) {
    const session = context.opened(sessionId);
    if (!session) throw new ThroughlineError('invalid', 'Subscribe to a session before paging it.');
    await session.loadOlder(context.signal);
  },
};

export function runCommand(
  name: keyof Commands,
  input: unknown,
  context: CommandContext,
): Promise<unknown> {
  if (!Object.hasOwn(handlers, name)) {
    throw new ThroughlineError('unsupported', `This worker has no command "${name}".`);
  }
  return handlers[name](input as never, context);
}
