// What must come true once the faults have stopped. Each function names what has not, if anything.

import type { SessionSnapshot } from '../../../src/shared/snapshots.ts';
import type { Opened, TabProcess } from '../browser/browser.ts';
import type { World } from '../world.ts';
import { isOwed, textOf } from './prompts.ts';
import { differenceFrom, same } from './rows.ts';

export interface Unsettled {
  readonly detail: string;
  readonly session?: string;
}

export function unsettled(world: World): Unsettled | undefined {
  const { host, browser } = world;
  if (host.busy) return { detail: 'the Host is never left in peace' };
  for (const tab of browser.tabs) {
    const problem = inTab(world, tab);
    if (problem) return { detail: `in ${tab.name}, ${problem}` };
    for (const [id, opened] of tab.open) {
      const snapshot = opened.session.getSnapshot();
      // A stale row in the window may hide a prompt that has since been lost.
      const detail =
        inSession(world, opened) ??
        (staysStale(world, snapshot) ? undefined : inPrompts(world, tab, snapshot));
      if (detail) return { detail: `in ${tab.name}, ${id}: ${detail}`, session: id };
    }
  }
  if (host.wires.size !== 1) return { detail: `the Host has ${host.wires.size} connections` };
  return undefined;
}

function inTab({ host, errands }: World, { sync, calls }: TabProcess): string | undefined {
  const status = sync.status.getSnapshot();
  if (status.tab !== 'attached' || status.connection !== 'online') {
    return `the status is ${JSON.stringify(status)}`;
  }
  if (status.unsentChanges > 0) return `${status.unsentChanges} changes stay unsent`;
  for (const { label } of calls) return `${label} never settles`;

  const { phase, rows } = sync.sessions.getSnapshot();
  const { listed } = host;
  const equal =
    phase === 'live' &&
    rows.every(({ id, unsent }) => unsent > 0 || listed.some((session) => session.id === id)) &&
    listed.every(({ summary }) => {
      const row = rows.find(({ id }) => id === summary.id);
      // Engagement may turn blank off, and never on.
      const blank = row?.blank && summary.blank;
      return same(
        { ...row, unread: undefined, unsent: undefined, error: undefined, refused: undefined },
        { ...summary, blank },
      );
    });
  if (equal) {
    const held = rows.filter(({ id }) => listed.some((session) => session.id === id));
    return held.map((row) => errands.dropped(host, row)).find(Boolean);
  }
  const summaries = listed.map(({ summary }) => summary);
  return `the list is ${phase}\ntab  ${JSON.stringify(rows)}\nHost ${JSON.stringify(summaries)}`;
}

/** Only paging down from the newest rows could confirm this window, and nobody has asked for that. */
function staysStale({ traits }: World, { hasNewer, phase }: SessionSnapshot): boolean {
  return hasNewer && phase === 'cached' && traits.paging === 'cursor';
}

function inSession(world: World, opened: Opened): string | undefined {
  const { host } = world;
  const snapshot = opened.session.getSnapshot();
  const { id, phase, rows, requests, running, title } = snapshot;
  const session = host.sessions.get(id);
  const exists = session && !session.deleted;
  const isAnchor = (row: { id: string }): boolean => row.id === opened.anchor;
  // Proof of another history drops every older claim, and a window's rows with it.
  if (exists && !session.log.forked && session.log.rows.some(isAnchor) && !rows.some(isAnchor)) {
    return `the window has moved away from ${opened.anchor}`;
  }
  if (exists && staysStale(world, snapshot)) return undefined;
  if (phase !== (exists ? 'live' : 'gone')) return `it is ${phase} (${snapshot.error?.code})`;
  if (!exists) return snapshot.rows.length > 0 ? 'it is gone, and has rows' : undefined;
  if (running || title !== session.summary.title) return 'its summary is stale';
  if (!same(requests, session.requests)) return 'its requests differ';
  if (snapshot.keepWanted && !snapshot.keptOffline) return 'it is to be kept, and is not whole';
  return differenceFrom(snapshot, session.log);
}

function inPrompts(
  { prompts, identities, host }: World,
  { sync }: TabProcess,
  { id, pending }: SessionSnapshot,
): string | undefined {
  const unsent = sync.sessions.getSnapshot().rows.find((row) => row.id === id)?.unsent ?? 0;
  if (unsent !== pending.length) return `it has ${pending.length} prompts, and its row ${unsent}`;
  let held = false;
  for (const prompt of pending) {
    const { state } = prompt;
    prompts.of(prompt).found = true;
    const withUser = state === 'uncertain' || state === 'rejected' || state === 'held';
    held ||= withUser;
    if (withUser || state === 'lost' || (state === 'waiting' && held)) continue;
    return `${textOf(prompt)} (${prompt.id}) stays ${state}`;
  }
  for (const typed of prompts.typed.values()) {
    if (typed.sessionId !== id || !isOwed(typed) || identities.resolve(typed.owner) !== host)
      continue;
    if (!pending.some((prompt) => textOf(prompt) === typed.text)) {
      return `${typed.text} was saved, has not run, and is not shown`;
    }
  }
  return undefined;
}
