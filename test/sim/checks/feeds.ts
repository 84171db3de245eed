// Looks at every view that a worker makes, and compares each tab with the view behind each batch.

import type { Topic } from '../../../src/shared/protocol.ts';
import { Feed } from '../../../src/worker/tabs/feed.ts';
import type { TabProcess, WorkerProcess } from '../browser/browser.ts';
import { Port } from '../browser/ports.ts';
import { Scheduler } from '../scheduler.ts';
import { same } from './rows.ts';

type Views = Map<number, any>;

/** What a tab has subscribed to on a port. */
const topics = new WeakMap<Port, Map<number, Topic>>();
const viewsByFeed = new WeakMap<Feed, Views>();
/** A feed posts a batch straight after it has made the views. */
let latest: Views;

export function watchFeeds(): void {
  // oxlint-disable-next-line typescript/unbound-method -- It is called on each feed.
  const { add } = Feed.prototype;
  Feed.prototype.add = function (subscription, view, sessionId) {
    const { witness } = Scheduler.active.current as WorkerProcess;
    const views = viewsByFeed.get(this) ?? new Map();
    viewsByFeed.set(this, views);
    add.call(
      this,
      subscription,
      () => {
        const value: any = view();
        if (value.pending) witness.checkSession(value);
        else if (value.rows) witness.checkList(value);
        latest = views.set(subscription, value);
        return value;
      },
      sessionId,
    );
  };

  Port.tap = {
    sent(port, method, [first, second]) {
      if (method === 'attach') topics.set(port, new Map());
      else if (method === 'subscribe') topics.get(port)?.set(first.value, second.value);
      else if (method === 'unsubscribe') topics.get(port)?.delete(first.value);
      else if (method === 'detach') topics.delete(port);
      if (method !== 'deliver') return undefined;
      const views = new Map(latest);
      return (to) => to.process.sim.afterStep(() => compare(to, views, first.value.number));
    },
  };
}

function compare(port: Port, views: Views, batch: number): void {
  const { sim, sync, name } = port.process as TabProcess;
  for (const [subscription, topic] of topics.get(port) ?? []) {
    const view = views.get(subscription);
    if (!view) continue;
    let shown: any;
    if (topic.type === 'session') shown = sync.session(topic.id).getSnapshot();
    else if (topic.type === 'sessions') shown = sync.sessions.getSnapshot();
    else shown = { ...sync.status.getSnapshot(), tab: undefined, missing: undefined };
    // A tab keeps what an earlier worker showed until the new one has something.
    if (same(shown, view) || (view.phase === 'loading' && shown.phase === 'cached')) continue;
    const detail = `${name}, after batch ${batch}\ntab    ${JSON.stringify(shown)}\nworker ${JSON.stringify(view)}`;
    sim.fail('a tab equals its worker', detail, view.id);
  }
}
