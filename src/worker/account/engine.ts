import { childOf, ignore, ignoreOnceAborted } from '../../shared/async.ts';
import type { SessionListSnapshot } from '../../shared/snapshots.ts';
import type { Connector } from '../connection/connector.ts';
import type { ListEvent, SessionSummary } from '../connection/contract.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import { SessionList } from '../list/session-list.ts';
import { gone } from '../replica/follower.ts';
import { CatchUp } from '../session/catch-up.ts';
import { overlayOf } from '../session/overlay.ts';
import { ResidentSessions } from '../session/sessions.ts';
import type { AccountContext, WorkerSettings } from './platform.ts';
import type { Store } from './store.ts';

/** One identity's list and sessions, joined to its store for as long as tabs show it. */
export class Engine {
  readonly store: Store;
  readonly context: AccountContext;
  readonly list: SessionList;
  readonly sessions: ResidentSessions;

  readonly #connector: Connector;
  readonly #catchUp: CatchUp;
  readonly #lifetime: AbortController;

  constructor(store: Store, connector: Connector, { catchUpSessions }: WorkerSettings) {
    const { cache, outbox } = store;
    this.#lifetime = childOf(store.context.signal);
    const context = { ...store.context, signal: this.#lifetime.signal };
    this.store = store;
    this.context = context;
    this.#connector = connector;
    this.list = new SessionList(context, cache, {
      rowChanged: (id) => this.#rowChanged(id),
      replied: (id) => {
        this.sessions.get(id)?.replied();
        this.#catchUp.replied(id);
      },
      phaseChanged: () => this.#listPhaseChanged(),
    });
    this.sessions = new ResidentSessions(context, {
      cache,
      outbox,
      connector,
      manager: this.list.manager,
      onChange: (session) => this.#catchUp.note(session),
    });
    this.#catchUp = new CatchUp(context, {
      cache,
      list: this.list,
      sessions: this.sessions,
      recent: () => (context.savesData?.() ? 0 : catchUpSessions),
    });
  }

  start(): void {
    const { list, sessions } = this;
    const { cache, outbox } = this.store;
    cache.listener = {
      evicted: (id) => sessions.get(id)?.replica.evicted(),
      changed: () => this.#cacheChanged(),
    };
    outbox.dispatcher.destination = {
      ref: (id) => list.manager.ref(id),
      followed: (id) => sessions.get(id)?.followed,
      whyGone: (id) => sessions.get(id)?.replica.whyGone,
      laneChanged: (id) => this.#laneChanged(id),
      accepted: (id) => list.manager.accepted(id),
      created: (summary) => this.created(summary),
      deleted: (id) => this.receive({ type: 'deleted', id }),
    };
    // The cache works in order, so no session shows its rows before its title is known.
    // The write commits this worker's epoch, which fences the last one out.
    Promise.all([list.restore(), cache.write(async () => {})]).catch(
      ignoreOnceAborted(this.context.signal),
    );
    for (const id of outbox.operations.sessionIds()) this.#laneChanged(id);
  }

  /** This identity's Host, for a call that is never queued. Only the first attempt is waited for. */
  requireConnection(): Promise<GuardedConnection> {
    return this.#connector.required(this.context.signal);
  }

  listSnapshot(): SessionListSnapshot {
    return this.list.view(this.#connector.unreachable);
  }

  connectionChanged(): void {
    const { connection } = this.#connector;
    this.list.setConnection(connection);
    this.store.outbox.setConnection(connection);
    this.sessions.setConnection(connection);
    this.context.tell({ topic: 'status' });
    this.context.tell({ topic: 'sessions' });
  }

  receive(event: ListEvent): void {
    this.list.puller.receive(event);
    if (event.type === 'added') {
      this.sessions.get(event.summary.id)?.replica.listed();
    } else if (event.type === 'deleted') {
      const session = this.sessions.get(event.id);
      if (session) session.replica.markGone(gone());
      else this.store.cache.forget(event.id).catch(ignoreOnceAborted(this.context.signal));
    }
    if (event.type === 'removed') this.#catchUp.checkStored();
  }

  created(summary: SessionSummary): void {
    this.list.puller.created(summary);
    if (this.list.manager.summary(summary.id)) this.sessions.get(summary.id)?.replica.created();
  }

  /**
   * A tab is visible again, or the network may be back. Checks the connection, the list and the
   * open sessions, without interrupting their follows.
   */
  wake(): void {
    this.#connector.wake();
    // The probe of a polled Host is what asks for its news.
    if (this.#connector.connection?.polling) return;
    // The list shows its own error.
    this.list.puller.refresh().catch(ignore);
    for (const { isRead, replica } of this.sessions.all()) if (isRead) replica.check();
  }

  /** Another identity has answered. */
  end(): void {
    const { cache, outbox } = this.store;
    this.list.save();
    for (const { replica } of this.sessions.all()) void replica.save();
    cache.open.clear();
    cache.listener = outbox.dispatcher.destination = undefined;
    this.#lifetime.abort();
  }

  #laneChanged(id: string): void {
    if (this.context.signal.aborted) return;
    this.list.manager.setOverlay(id, overlayOf(id, this.store.outbox.operations.lane(id)));
    this.sessions.laneChanged(id);
    this.#connector.demand.changed.ring();
  }

  #rowChanged(id: string): void {
    this.sessions.get(id)?.summaryChanged();
    this.#catchUp.reviewSoon();
    this.context.tell({ topic: 'sessions' });
  }

  #listPhaseChanged(): void {
    const { list, sessions } = this;
    // A pulled list may have gained sessions whose `added` events were missed.
    for (const { id, replica } of list.puller.live ? sessions.all() : []) {
      if (list.manager.summary(id)) replica.listed();
    }
    this.#catchUp.checkStored();
    this.context.tell({ topic: 'sessions' });
  }

  #cacheChanged(): void {
    if (this.context.signal.aborted) return;
    for (const session of this.sessions.all()) session.cacheChanged();
    this.list.cacheChanged().catch(ignoreOnceAborted(this.context.signal));
  }
}
