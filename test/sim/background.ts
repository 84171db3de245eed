// A prompt is written offline, the browser's windows close, and the network returns.

import { settle, until, untilOffline, within } from './waiting.ts';
import type { World } from './world.ts';

const INVARIANT = 'what waits leaves with no tab open';

export async function sendWithNoTab(world: World): Promise<void> {
  const { sim, host, browser, prompts, errands } = world;
  const [tab] = browser.tabs;
  // An earlier prompt that needs the user would rightly hold this one back.
  const { rows } = tab.sync.sessions.getSnapshot();
  const isFree = ({ id }): boolean =>
    !prompts.waitsIn(id) &&
    !errands.isToBeDeleted(id) &&
    !rows.find((row) => row.id === id)?.unsent;
  const session = host.listed.find(isFree);
  if (!session) return;

  host.downUntil = Infinity;
  host.cut();
  await untilOffline(world, tab);
  const typed = prompts.type(tab, session.id);
  const sending = () => tab.sync.session(session.id).send(typed.text);
  typed.saved = (await within(tab, `sending ${typed.text}`, sending)).saved;
  for (const each of browser.tabs) each.kill();
  await sim.sleep(100);
  host.downUntil = 0;

  const serviceWorker = browser.fireSync();
  await until(world, INVARIANT, () => serviceWorker.alive && { detail: 'the event never ends' });
  // A reload or a kill that the storm set off can come this late, and cut the event short.
  const disturbed = browser.tabs.length > 0 || !serviceWorker.finished;
  if (typed.saved && typed.runs === 0 && !disturbed) {
    sim.fail(INVARIANT, `${typed.text} has not run`, session.id);
  }
  await settle(world);
}
