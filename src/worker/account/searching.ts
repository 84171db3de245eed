import { abortable, childOf, ignore } from '../../shared/async.ts';
import type { SearchQuery } from '../../shared/protocol.ts';
import { deadline } from '../../shared/runtime.ts';
import type { SearchResult } from '../../shared/snapshots.ts';
import { wordsOf } from '../../shared/words.ts';
import type { HostHits } from '../connection/contract.ts';
import { anotherIdentity } from '../connection/identity-check.ts';
import { errandIn } from '../outbox/entry.ts';
import { search } from '../search/search.ts';
import type { Engine } from './engine.ts';

const HOST_LIMIT_MS = 10_000;

export async function searchStored(
  engine: Engine,
  query: SearchQuery,
  signal: AbortSignal,
): Promise<SearchResult> {
  // The cache works in order, so the search then sees what is on screen too.
  for (const { replica } of engine.sessions.all()) void replica.save();
  const result = await search(engine.store.cache, query, beingDeleted(engine), signal);
  if (engine.context.signal.aborted) throw anotherIdentity();
  return result;
}

/** Undefined if the Host cannot search, fails or takes too long. The stored hits then stand alone. */
export async function searchHost(
  engine: Engine,
  query: SearchQuery,
  call: AbortSignal,
): Promise<HostHits | undefined> {
  if (wordsOf(query.query).length === 0) return undefined;
  const asking = childOf(call);
  const ask = async (): Promise<HostHits | undefined> =>
    (await engine.requireConnection()).search?.(query, asking.signal);
  const answer = deadline(engine.context.runtime, ask(), HOST_LIMIT_MS, 'The Host').catch(ignore);
  const found = await abortable(answer, call).finally(() => asking.abort());
  if (engine.context.signal.aborted) throw anotherIdentity();
  if (!found) return undefined;
  const deleted = beingDeleted(engine);
  return { ...found, hits: found.hits.filter(({ sessionId }) => !deleted.includes(sessionId)) };
}

function beingDeleted({ store }: Engine): string[] {
  const { operations } = store.outbox;
  return operations.sessionIds().filter((id) => errandIn(operations.lane(id), 'delete'));
}
