import { ThroughlineError } from '../../shared/errors.ts';
import type { Commands, Input, Output } from '../../shared/protocol.ts';
import type { Report } from '../../shared/snapshots.ts';
import * as actions from '../account/actions.ts';
import { report } from '../account/report.ts';
import { searchHost, searchStored } from '../account/searching.ts';
import * as userOperations from '../account/user-operations.ts';
import type { Account } from '../account/account.ts';
import type { Engine } from '../account/engine.ts';
import type { Store } from '../account/store.ts';
import type { View } from '../session/view.ts';
import { INPUT_CHECKS } from './inputs.ts';

export interface CommandContext {
  readonly account: Account;
  /** That of the identity which the tab showed when the user acted. Nothing is done to another. */
  readonly store: () => Promise<Store>;
  /** Whether the call names that identity, as it does once the tab has heard of one. */
  readonly named: boolean;
  /** The tab has made this call to an earlier worker too. */
  readonly repeated: boolean;
  /** Aborts when the tab cancels the call, or leaves. */
  readonly signal: AbortSignal;
  view(sessionId: string): View | undefined;
  /** Makes this tab the first to be asked for credentials. */
  askFirst(): void;
  describe(): Pick<Report, 'worker' | 'tabs'>;
  signOut(discardUnsent: boolean): Promise<void>;
}

type Handlers = {
  [Name in keyof Commands]: (input: Input<Name>, context: CommandContext) => Promise<Output<Name>>;
};

const handlers: Handlers = {
  create: async (input, { account, store }) => userOperations.create(account, await store(), input),
  refresh(_, context) {
    context.askFirst();
    return actions.refresh(context.account);
  },
  call: async ({ method, params }, context) =>
    actions.call(await engineOf(context), method, params),
  inspect: async (_, context) => ({ ...(await report(context.account)), ...context.describe() }),
  signOut: ({ discardUnsent }, context) => context.signOut(discardUnsent),
  send: async (input, context) =>
    userOperations.send(context.account, await storeToAddTo(context), input),
  retry: async (input, { account, store }) => userOperations.retry(account, await store(), input),
  errand: async (input, context) =>
    userOperations.renameOrDelete(context.account, await storeToAddTo(context), input),
  file: async (input, { account, store, signal }) =>
    userOperations.readFile(account, await store(), input, signal),
  discard: async ({ sessionId, promptId }, { store }) =>
    (await store()).outbox.discard(sessionId, promptId),
  hold: async (hold, { store }) => (await store()).outbox.hold(hold),
  release: async (hold, { store, signal }) => (await store()).outbox.release(hold, signal),
  stop: async ({ sessionId, seen }, context) =>
    actions.stop(await engineOf(context), sessionId, seen),
  answer: async ({ sessionId, requestId, answer }, context) =>
    actions.answer(await engineOf(context), sessionId, requestId, answer),
  joinLine: async (claim, context) =>
    actions.joinLine(await engineOf(context), claim, context.signal),
  awaitTurn: async (claim, context) =>
    actions.awaitTurn(await engineOf(context), claim, context.signal),
  keepOffline: async ({ sessionId, keep }, context) =>
    keep
      ? actions.keepOffline(await engineOf(context), sessionId, context.repeated, context.signal)
      : actions.stopKeepingOffline(await engineOf(context), sessionId),
  markRead: async (input, context) => actions.markRead(await engineOf(context), input),
  search: async (query, context) => searchStored(await engineOf(context), query, context.signal),
  searchHost: async (query, context) => searchHost(await engineOf(context), query, context.signal),
  loadOlder: ({ sessionId }, context) =>
    move(sessionId, context, (view) => view.loadOlder(context.signal)),
  loadNewer: ({ sessionId }, context) =>
    move(sessionId, context, (view) => view.loadNewer(context.signal)),
  jump: ({ sessionId, key }, context) =>
    move(sessionId, context, (view) => view.jump(key, context.signal)),
};

async function engineOf({ account, store }: CommandContext): Promise<Engine> {
  return actions.showing(account, await store());
}

/** A repeated call that names nobody may have gone to another store on the last worker than on this. */
async function storeToAddTo({ account, store, named, repeated }: CommandContext): Promise<Store> {
  if (named || !repeated || (await account.stores.isSingle())) return store();
  throw new ThroughlineError(
    'worker-lost',
    'The worker ended, and may have saved this before it did.',
  );
}

function move(
  sessionId: string,
  context: CommandContext,
  how: (view: View) => Promise<void>,
): Promise<void> {
  const view = context.view(sessionId);
  if (!view) throw new ThroughlineError('invalid', 'Subscribe to a session before paging it.');
  return view.patiently(() => how(view), context.signal);
}

export function runCommand(
  name: keyof Commands,
  input: unknown,
  context: CommandContext,
): Promise<unknown> {
  if (!Object.hasOwn(handlers, name)) {
    throw new ThroughlineError('unsupported', `This worker has no command "${name}".`);
  }
  INPUT_CHECKS[name]?.(input as never);
  return handlers[name](input as never, context);
}
