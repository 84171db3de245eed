import type { ErrorInfo } from '../../shared/errors.ts';
import { gapsIn } from '../../shared/intervals.ts';
import type { PendingPrompt, Row } from '../../shared/model.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import { errandIn, refusedIn } from '../outbox/entry.ts';
import type { Ranges } from '../replica/ranges.ts';
import { beyondNewer, beyondOlder, sliceOf, type Beyond, type Slice } from '../windows/window.ts';
import type { View } from './view.ts';
import type { ResidentSession, SessionParts } from './session.ts';

const DELETED: ErrorInfo = { code: 'gone', message: 'This session has been deleted.' };
const NOTHING_SHOWN: Slice = { rows: [], hasOlder: false, hasNewer: false };

/** What one tab shows of a session. */
export function snapshotOf(
  session: ResidentSession,
  view: View,
  { manager, outbox }: SessionParts,
): SessionSnapshot {
  const { id, replica } = session;
  const { ranges, requests, keepWanted } = replica;
  const lane = outbox.operations.lane(id);
  const deleted = errandIn(lane, 'delete') && DELETED;
  const window = view.resuming || deleted ? undefined : view.window;
  const slice = window ? sliceOf(window, ranges) : NOTHING_SHOWN;
  const older = window && keyOf(beyondOlder(window, ranges));
  const newer = window && keyOf(beyondNewer(window, ranges));

  const absence = deleted ?? replica.whyGone ?? refusedIn(lane, 'create')?.record.error;
  const stuck = !window && replica.restored && !view.resuming;
  const error = window ? replica.error : stuck ? (replica.error ?? session.unreachable) : undefined;
  const live = ranges.live && (!slice.hasNewer || gapsIn(ranges.fresh, window!).length === 0);
  const showing = live ? 'live' : 'cached';
  // Stored requests are stale if the list has since said that nothing waits.
  const answered = !requests.heard && manager.summary(id)?.needsAnswer === false;
  return {
    // This field is before the spreads: V8 is far slower on an object that starts as a copy and
    // then grows.
    pending: withoutEchoed(outbox.operations.view(id), slice.rows),
    ...manager.session(id)!,
    ...slice,
    phase: absence ? 'gone' : window ? showing : error ? 'error' : 'loading',
    newestKey: slice.hasNewer ? newestKeyIn(ranges) : undefined,
    pinned: window?.pinned ?? false,
    beyondGap: (older ?? newer) === undefined ? undefined : { older, newer },
    requests: answered || deleted ? [] : requests.list,
    keepWanted,
    keptOffline: session.keptOffline,
    download: session.downloading ? { rows: replica.coveredRows } : undefined,
    error: absence ?? error,
  };
}

function newestKeyIn({ spans }: Ranges): string | undefined {
  return spans.findLast(({ rows }) => rows.length > 0)?.rows.at(-1)?.key;
}

function keyOf(beyond: Beyond): string | undefined {
  return beyond.type === 'row' ? beyond.key : undefined;
}

/** The outbox keeps a prompt until it is durable, but it never shows together with its row. */
function withoutEchoed(
  pending: readonly PendingPrompt[],
  rows: readonly Row[],
): readonly PendingPrompt[] {
  if (pending.length === 0) return pending;
  const echoed = new Set<string>();
  for (const { promptId } of rows) if (promptId !== undefined) echoed.add(promptId);
  return pending.some(({ id }) => echoed.has(id))
    ? pending.filter(({ id }) => !echoed.has(id))
    : pending;
}
