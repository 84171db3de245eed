// What the user does on a Host that takes more than text: files, replacing, withdrawing and errands.

import type { Session } from '../../src/client/api.ts';
import type { TabProcess } from './browser/browser.ts';
import { call, inSession, send, type Action } from './user.ts';
import type { World } from './world.ts';

export const operations: Action[] = [
  [8, inSession((world, tab, session) => send(world, tab, session, { withFile: true }))],
  [6, inSession(replace)],
  [3, inSession(replaceTooLate)],
  [6, inSession(withdraw)],
  [8, inSession(rename)],
  [1.5, inSession(remove)],
];

function replace(world: World, tab: TabProcess, session: Session): void {
  const row = session.getSnapshot().rows.findLast(({ role }) => role === 'user');
  send(world, tab, session, { replaces: row?.id });
}

/** Another device goes on first, so that the Host refuses. The user then retries. */
function replaceTooLate(world: World, tab: TabProcess, session: Session): void {
  const { prompts, sim, host } = world;
  replace(world, tab, session);
  if (host.sessions.get(session.id)?.deleted === false) host.session(session.id).work(0);
  tab.post(sim.random.int(100, 1500), () => {
    const prompt = session
      .getSnapshot()
      .pending.find(({ state, replaces }) => replaces && state === 'rejected');
    if (!prompt) return;
    const typed = prompts.of(prompt);
    typed.retries++;
    prompts.decided(typed);
    call(tab, `retry ${typed.text} in ${session.id}`, session.retry(prompt.id));
  });
}

/** Sends a prompt, and takes back whichever is then in the Host's queue. */
function withdraw(world: World, tab: TabProcess, session: Session): void {
  const { prompts, sim, traits } = world;
  send(world, tab, session);
  tab.post(sim.random.int(40, 200), () => {
    const prompt = session.getSnapshot().pending.find(({ state }) => state === 'queued');
    if (!prompt) return;
    const typed = prompts.of(prompt);
    typed.givenUp = true;
    call(tab, `withdraw ${typed.text} from ${session.id}`, session.discard(prompt.id), () => {
      // Unsaved, or without a lookup, it may have turned uncertain meanwhile, and then nothing is promised.
      // Nor is it if it has run and its row was dropped, since it then counts as lost.
      const rows = world.host.sessions.get(session.id)?.log.rows ?? [];
      const dropped = typed.runs > 0 && !rows.some(({ promptId }) => promptId === prompt.id);
      if (traits.lookup && typed.saved && !dropped && typed.retries === 0) prompts.withdrawn(typed);
    });
  });
}

function rename(world: World, tab: TabProcess, session: Session): void {
  world.onSend?.(tab);
  const errand = world.errands.ask(tab, session.id, 'rename');
  call(tab, `rename ${session.id} to ${errand.title}`, session.rename(errand.title!), () => {
    errand.saved = true;
    // Second thoughts, while the first title may still be waiting.
    if (world.sim.strikes(0.3)) rename(world, tab, session);
  });
}

function remove(world: World, tab: TabProcess, session: Session): void {
  world.onSend?.(tab);
  const errand = world.errands.ask(tab, session.id, 'delete');
  for (const typed of world.prompts.typed.values())
    typed.givenUp ||= typed.sessionId === session.id;
  call(tab, `delete ${session.id}`, session.delete(), () => (errand.saved = true));
}
