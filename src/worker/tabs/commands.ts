import { ThroughlineError } from '../../shared/errors.ts';
import type { Commands, Input, Output } from '../../shared/protocol.ts';
import type { Report } from '../../shared/snapshots.ts';
import * as actions from '../account/actions.ts';
import { report } from '../account/report.ts';
import * as operations from '../account/user-operations.ts';
import type { Account } from '../account/account.ts';
import type { IdentityStore } from '../account/store.ts';
import type { Reading } from '../session/snapshot.ts';
import { INPUT_CHECKS } from './inputs.ts';

export interface CommandContext {
  readonly account: Account;
  /** The one that the tab showed when the user acted. Nothing is done to another. */
  readonly identity: string | undefined;
  /** The tab has made this call to an earlier worker too. */
  readonly repeated: boolean;
  /** The call is repeated, and was first made before the tab showed any identity. */
  readonly repeatedBlind: boolean;
  /** Aborts when the tab cancels the call, or leaves. */
  readonly signal: AbortSignal;
  readonly tabSignal: AbortSignal;
  reading(sessionId: string): Reading | undefined;
  /** Makes this tab the first to be asked for credentials. */
  askFirst(): void;
  describe(): Pick<Report, 'worker' | 'tabs'>;
  signOut(discardUnsent: boolean): Promise<void>;
}

type Handlers = {
  [Name in keyof Commands]: (input: Input<Name>, context: CommandContext) => Promise<Output<Name>>;
};

const handlers: Handlers = {
  create: (options, { account, identity }) => operations.create(account, identity, options),
  refresh(_, context) {
    context.askFirst();
    return actions.refresh(context.account);
  },
  call: async ({ method, params }, { account, identity }) =>
    actions.call(await actions.connected(account, identity), method, params),
  inspect: async (_, context) => ({ ...(await report(context.account)), ...context.describe() }),
  signOut: ({ discardUnsent }, context) => context.signOut(discardUnsent),
  send: async (input, context) =>
    operations.send(
      context.account,
      await storeFor(input.sessionId, input.prompt.id, context),
      input,
    ),
  retry: async (input, { account, identity }) =>
    operations.retry(account, await account.storeOf(identity), input),
  errand: async (input, context) =>
    operations.renameOrDelete(
      context.account,
      await storeFor(input.sessionId, input.id, context),
      input,
    ),
  file: async (input, { account, identity, signal }) =>
    operations.readFile(account, await account.storeOf(identity), input, signal),
  discard: async ({ sessionId, promptId }, { account, identity }) =>
    (await account.storeOf(identity)).outbox.discard(sessionId, promptId),
  hold: async (input, { account, identity, tabSignal, signal }) =>
    input.again
      ? operations.renewHold(account, input, tabSignal, signal)
      : (await account.storeOf(identity)).outbox.hold(input, tabSignal, signal),
  release: async (input, { account }) => operations.release(account, input),
  stop: async ({ sessionId, seen }, { account, identity }) =>
    actions.stop(await actions.connected(account, identity), sessionId, seen),
  answer: async ({ sessionId, requestId, answer }, { account, identity }) =>
    actions.answer(await actions.connected(account, identity), sessionId, requestId, answer),
  joinLine: async (claim, { account, identity, signal }) =>
    actions.joinLine(actions.showing(account, identity), claim, signal),
  awaitTurn: async (claim, { account, identity, signal }) =>
    actions.awaitTurn(actions.showing(account, identity), claim, signal),
  async keepOffline({ sessionId, keep }, { account, identity, repeated, signal }) {
    const engine = actions.showing(account, identity);
    if (keep) await actions.keepOffline(engine, sessionId, repeated, signal);
    else await actions.stopKeepingOffline(engine, sessionId);
  },
  markRead: async ({ sessionId }, { account, identity }) =>
    actions.markRead(actions.showing(account, identity), sessionId),
  search: async (query, { account, identity, signal }) =>
    actions.searchStored(account, identity, query, signal),
  loadOlder: ({ sessionId }, context) =>
    move(sessionId, context, (viewport) => viewport.loadOlder(context.signal)),
  loadNewer: ({ sessionId }, context) =>
    move(sessionId, context, (viewport) => viewport.loadNewer(context.signal)),
  jump: ({ sessionId, key }, context) =>
    move(sessionId, context, (viewport) => viewport.jump(key, context.signal)),
};

/** An earlier worker may have given the operation to another identity than this one would. */
function storeFor(
  sessionId: string,
  id: string,
  { account, identity, repeatedBlind }: CommandContext,
): Promise<IdentityStore> {
  if (!repeatedBlind) return account.storeOf(identity);
  return account.storeThatHad(sessionId, id).then((store) => store ?? account.storeOf(identity));
}

async function move(
  sessionId: string,
  context: CommandContext,
  how: Parameters<Reading['move']>[0],
): Promise<void> {
  const reading = context.reading(sessionId);
  if (!reading) throw new ThroughlineError('invalid', 'Subscribe to a session before paging it.');
  await reading.move(how, context.signal);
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
