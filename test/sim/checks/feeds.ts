// Checks every view that a worker sends, and compares each tab with the views behind each batch.

import type { Batch, Topic } from '../../../src/shared/protocol.ts';
import type { TabProcess, WorkerProcess } from '../browser/browser.ts';
import { Port } from '../browser/ports.ts';
import { same } from './rows.ts';

type Views = Map<number, any>;

/** What a tab has subscribed to on a port. */
const topics = new WeakMap<Port, Map<number, Topic>>();
/** What a worker has sent on a port. */
const sent = new WeakMap<Port, Views>();

export function watchFeeds(): void {
  Port.tap = {
    sent(port, method, [first, second]) {
      if (method === 'attach') topics.set(port, new Map());
      else if (method === 'subscribe') topics.get(port)?.set(first.value, second.value);
      else if (method === 'unsubscribe') topics.get(port)?.delete(first.value);
      else if (method === 'detach') topics.delete(port);
      if (method !== 'deliver') return undefined;

      const { number, patches } = first.value as Batch;
      const views: Views = new Map(number > 1 ? sent.get(port) : []);
      sent.set(port, views);
      for (const [subscription, patch] of patches) {
        // `launch.ts` has each patch remember what it was made from.
        const view = globalThis.viewsByPatch.get(patch);
        views.set(subscription, view);
        if (view.rows) (port.process as WorkerProcess).witnesses?.check(view);
      }
      return (to) => to.process.sim.afterStep(() => compare(to, views, number));
    },
  };
}

function compare(port: Port, views: Views, batch: number): void {
  const tab = port.process as TabProcess;
  const { sim, sync, name } = tab;
  tab.world.identities.shownIn(tab);
  for (const [subscription, topic] of topics.get(port) ?? []) {
    const view = views.get(subscription);
    if (!view) continue;
    let shown: any;
    if (topic.type === 'session') shown = sync.session(topic.id).getSnapshot();
    else if (topic.type === 'sessions') shown = sync.sessions.getSnapshot();
    else shown = { ...sync.status.getSnapshot(), tab: undefined, missing: undefined };
    // A tab keeps what an earlier worker showed until the new one has something.
    if (topic.type === 'status' && view.identity === undefined) shown.identity = undefined;
    if (same(shown, view) || (view.phase === 'loading' && shown.phase === 'cached')) continue;
    const detail = `${name}, after batch ${batch}\ntab    ${JSON.stringify(shown)}\nworker ${JSON.stringify(view)}`;
    sim.fail('a tab equals its worker', detail, view.id);
  }
}
