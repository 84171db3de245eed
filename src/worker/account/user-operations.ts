// What a tab puts into the outbox, and the files that come back out of it.

import { abortable, ignore } from '../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../shared/errors.ts';
import { LIMITS } from '../../shared/limits.ts';
import type { PromptPart } from '../../shared/model.ts';
import { filesOf, needsMessages } from '../../shared/prompts.ts';
import type { Input } from '../../shared/protocol.ts';
import type { Supports } from '../../shared/snapshots.ts';
import type { KnownState } from '../connection/contract.ts';
import { errandIn, promptsIn } from '../outbox/entry.ts';
import { keyOfFile } from '../storage/files.ts';
import type { Account } from './account.ts';
import { showing } from './actions.ts';
import type { Engine } from './engine.ts';
import type { Store } from './store.ts';

const INERT_TYPE =
  /^(image\/(png|jpeg|gif|webp|avif|bmp)|(audio|video)\/[\w.-]+|text\/plain|application\/pdf)$/;

/** How many of a session's newest prompts a deletion names, as its summary may be behind them. */
const KNOWN_PROMPTS = 20;

const CANNOT: Record<Exclude<keyof Supports, 'withdraw'>, string> = {
  rename: 'rename a session',
  delete: 'delete a session',
  files: 'take files',
  replace: 'replace a prompt',
  messages: 'take data parts, linked files or an empty prompt',
};

export async function create(
  account: Account,
  store: Store,
  { id: ownId, title, options }: Input<'create'>,
): Promise<string> {
  const { runtime } = account.context;
  const { clientSessionIds } = account.settings.adapter;
  if (ownId !== undefined && !clientSessionIds) {
    throw new ThroughlineError('unsupported', 'This Host chooses the ids of its sessions itself.');
  }
  if (ownId !== undefined && (await exists(account.engine, store, ownId))) return ownId;
  if (account.engine.list.manager.rows().length >= LIMITS.sessions) {
    const message = `There are ${LIMITS.sessions} sessions, which is the limit.`;
    throw new ThroughlineError('limit', message);
  }
  const id = clientSessionIds ? (ownId ?? runtime.uuid()) : undefined;
  if (id !== undefined) account.engine.list.puller.creating(id);
  // A caller who has the id need not wait for it, and its first prompt can then leave with it.
  const { connection } = account.connector;
  const waits = connection && !(ownId !== undefined && connection.keepsOrder);
  try {
    if (id === undefined || waits) {
      const engine = showing(account, store);
      const summary = await (await engine.requireConnection()).create({ id, title, options });
      engine.created(summary);
      return summary.id;
    }
  } catch (error) {
    if (id === undefined || !hasCode(error, 'offline', 'timeout', 'needs-auth')) throw error;
  }
  const creation = {
    kind: 'create',
    id: runtime.uuid(),
    sessionId: id!,
    title,
    options,
    writtenAt: runtime.now(),
  } as const;
  // If it cannot be saved, it is kept in memory until the disk works again, as prompts are.
  if (!(await store.outbox.add(creation, 'disk'))) await store.outbox.add(creation, 'memory');
  return id!;
}

/** Whether the session is listed, or waits to be created. */
async function exists(engine: Engine, store: Store, id: string): Promise<boolean> {
  await store.outbox.isKnown();
  const lane = store.outbox.operations.lane(id);
  if (errandIn(lane, 'delete'))
    throw new ThroughlineError('gone', 'This session is being deleted.');
  if (errandIn(lane, 'create')) return true;
  if (store !== engine.store) return false;
  await abortable(engine.list.firstRead, engine.context.signal);
  return engine.list.manager.summary(id) !== undefined && !engine.sessions.get(id)?.replica.isGone;
}

export async function send(
  account: Account,
  store: Store,
  { sessionId, prompt, mode, files }: Input<'send'>,
): Promise<boolean> {
  const { engine, context } = account;
  const sessionTitle = store === engine.store ? engine.list.manager.title(sessionId) : undefined;
  const operation = { ...prompt, sessionId, sessionTitle, writtenAt: context.runtime.now() };
  const { added } = await store.arrivals.run(async () => {
    for (const feature of featuresOf(prompt.parts)) await requireSupport(account, store, feature);
    if (prompt.replaces && mode === 'disk') await requireSupport(account, store, 'replace');
    return { added: store.outbox.add(operation, mode, files) };
  });
  return added;
}

export async function retry(account: Account, store: Store, input: Input<'retry'>): Promise<void> {
  for (const feature of input.edit ? featuresOf(input.edit) : [])
    await requireSupport(account, store, feature);
  if (input.replaces) await requireSupport(account, store, 'replace');
  await store.outbox.retry(input);
}

export async function renameOrDelete(
  account: Account,
  store: Store,
  errand: Input<'errand'>,
): Promise<void> {
  const known =
    errand.kind === 'delete' ? knownState(account.engine, store, errand.sessionId) : undefined;
  const { added } = await store.arrivals.run(async () => {
    await requireSupport(account, store, errand.kind);
    return {
      added: store.outbox.add(
        { ...errand, title: errand.title?.trim(), known: await known },
        'disk',
      ),
    };
  });
  // In memory alone it could vanish with the worker, and no tab would know.
  if (await added) return;
  throw new ThroughlineError('storage', 'The outbox cannot be written, so nothing was changed.');
}

/** Undefined for a session that is not listed, whose deletion nothing can be compared with. */
async function knownState(
  engine: Engine,
  store: Store,
  id: string,
): Promise<KnownState | undefined> {
  // If another identity answers first, this one's list is out of reach, and nothing counts as known.
  await abortable(engine.list.firstRead, engine.context.signal).catch(ignore);
  if (store !== engine.store || engine.context.signal.aborted)
    return { updatedAt: 0, promptIds: [] };
  const summary = engine.list.manager.summary(id);
  const session = engine.sessions.get(id);
  const rows = session?.replica.ranges.spans.at(-1)?.rows ?? [];
  // The list may tell of a turn that the rows on screen lack.
  const shownUpTo = session?.isCurrent ? Infinity : (rows.at(-1)?.time ?? Infinity);
  const shown = rows.flatMap(({ promptId }) => promptId ?? []).slice(-KNOWN_PROMPTS);
  const sent = promptsIn(store.outbox.operations.lane(id)).filter(
    ({ record }) => record.state !== 'waiting',
  );
  return (
    summary && {
      updatedAt: Math.min(summary.updatedAt, shownUpTo),
      promptIds: [...shown, ...sent.map(({ record }) => record.id)],
    }
  );
}

function featuresOf(parts: readonly PromptPart[]): ('files' | 'messages')[] {
  const needs = { files: filesOf(parts).length > 0, messages: needsMessages(parts) };
  return (['files', 'messages'] as const).filter((feature) => needs[feature]);
}

/** From the outbox, else the cache, else the Host. */
export async function readFile(
  account: Account,
  store: Store,
  { sessionId, part }: Input<'file'>,
  signal: AbortSignal,
): Promise<Blob> {
  const key = keyOfFile(part);
  // If the outbox cannot be read, the file may still be had elsewhere.
  const pending =
    part.id === undefined ? undefined : await store.outbox.store.file(part.id).catch(ignore);
  const stored = pending ?? (await store.cache.readFile(sessionId, key));
  if (stored) return inert(stored, part.mediaType);
  const engine = showing(account, store);
  const connection = await engine.requireConnection();
  if (!connection.download || part.ref === undefined) {
    throw new ThroughlineError('unsupported', 'The Host does not have the bytes of this file.');
  }
  const data = await connection.download(engine.list.manager.ref(sessionId), part, {
    signal,
    progress: ignore,
  });
  await store.cache.writeFiles(sessionId, new Map([[key, data]]));
  return inert(data, part.mediaType);
}

async function requireSupport(
  { connector }: Account,
  { outbox }: Store,
  feature: keyof typeof CANNOT,
): Promise<void> {
  if (!outbox.supports[feature]) await outbox.isKnown();
  // On a first visit nothing is stored, so only the Host can say. If it cannot be reached, the
  // feature counts as unsupported.
  if (!outbox.supports[feature]) await connector.required().catch(ignore);
  if (outbox.supports[feature]) return;
  throw new ThroughlineError('unsupported', `This Host is not known to ${CANNOT[feature]}.`);
}

/** An object URL has the page's origin, so a file keeps only a type that cannot hold a script. */
function inert(data: Blob, mediaType = data.type): Blob {
  const type = INERT_TYPE.test(mediaType) ? mediaType : 'application/octet-stream';
  return data.slice(0, data.size, type);
}
