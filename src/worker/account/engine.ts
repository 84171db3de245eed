import { childOf, ignore, ignoreOnceAborted } from '../../shared/async.ts';
import type { ErrorInfo } from '../../shared/errors.ts';
import type { SessionListSnapshot } from '../../shared/snapshots.ts';
import { within, type Change } from '../context.ts';
import type { Connector } from '../connection/connector.ts';
import type { ListEvent, SessionSummary } from '../connection/contract.ts';
import { offline, type GuardedConnection } from '../connection/guard.ts';
import { gone } from '../replica/follower.ts';
import { SessionList } from '../list/session-list.ts';
import { CatchUp } from '../session/catch-up.ts';
import type { AccountContext, IdentityStore } from './store.ts';
import { overlayOf } from '../session/overlay.ts';
import type { WorkerSettings } from './platform.ts';
import { ResidentSessions } from '../session/sessions.ts';

const NOT_STORED: ErrorInfo = { code: 'offline', message: 'This is not available offline.' };

/** One identity's list and sessions, for as long as tabs show it. It starts when it is built. */
export class Engine {
  readonly store: IdentityStore;
  readonly context: AccountContext;
  readonly list: SessionList;
  readonly sessions: ResidentSessions;

  readonly #connector: Connector;
  readonly #catchUp: CatchUp;
  readonly #lifetime: AbortController;

  constructor(store: IdentityStore, connector: Connector, { catchUpSessions }: WorkerSettings) {
    const { cache, outbox } = store;
    this.#lifetime = childOf(store.context.signal);
    const context = within(store.context, this.#lifetime.signal);
    this.store = store;
    this.context = context;
    this.#connector = connector;
    this.list = new SessionList(context, cache);
    this.sessions = new ResidentSessions(context, { cache, outbox, manager: this.list.manager });
    this.#catchUp = new CatchUp(context, catchUpSessions, {
      cache,
      list: this.list,
      sessions: this.sessions,
    });
    store.context.bus.listen(context.signal, (change) => this.#hear(change));
    for (const id of outbox.operations.sessionIds()) this.#hear({ type: 'outbox', id });

    // The cache works in order, so no session shows its rows before its title is known.
    // The write commits this owner's epoch, which fences the last one out.
    Promise.all([this.list.restore(), cache.write(async () => {})]).catch(
      ignoreOnceAborted(this.context.signal),
    );
  }

  /**
   * Why the Host cannot be reached. Undefined when online, and during the first attempt to connect.
   */
  get unreachable(): ErrorInfo | undefined {
    const { state, error } = this.#connector;
    if (state === 'needs-auth') return error;
    return state === 'offline' ? NOT_STORED : undefined;
  }

  /** This identity's Host, for a call that is never queued. Only the first attempt is waited for. */
  async requireConnection(): Promise<GuardedConnection> {
    const connection = await this.#connector.required();
    if (this.context.signal.aborted) throw offline();
    return connection;
  }

  listSnapshot(): SessionListSnapshot {
    return this.list.view(this.unreachable);
  }

  setConnection(connection: GuardedConnection | undefined): void {
    this.list.puller.setConnection(connection);
    this.store.outbox.setDestination(connection && { connection, sessions: this.list.manager });
    this.sessions.setConnection(connection);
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
    this.list.save();
    for (const { replica } of this.sessions.all()) void replica.save();
    this.store.cache.open.clear();
    this.#lifetime.abort();
  }

  #hear(change: Change): void {
    const { list, sessions } = this;
    const { outbox } = this.store;
    switch (change.type) {
      case 'transcript':
      case 'residence': {
        const session = sessions.get(change.id);
        if (session) this.#catchUp.note(session);
        sessions.review(change.id);
        return this.#catchUp.reviewSoon();
      }
      case 'echo':
        return outbox.dispatcher.seen(change.id, change.rows);
      case 'delivery':
        return outbox.dispatcher.delivered(change.id, change.promptId, change.delivery);
      case 'outbox':
        list.manager.setOverlay(change.id, overlayOf(change.id, outbox.operations.lane(change.id)));
        return sessions.review(change.id);
      case 'files-sent':
        return void this.store.cache
          .writeFiles(change.id, change.files)
          .catch(ignoreOnceAborted(this.context.signal));
      case 'evicted':
        return sessions.get(change.id)?.replica.evicted();
      case 'accepted':
        return list.manager.accepted(change.id);
      case 'created':
        return this.created(change.summary);
      case 'summary':
        if (sessions.get(change.id)) sessions.review(change.id);
        list.saveSoon();
        return this.#catchUp.reviewSoon();
      case 'list':
        // A pulled list may have gained sessions whose `added` events were missed.
        for (const { id, replica } of list.puller.live ? sessions.all() : []) {
          if (list.manager.summary(id)) replica.listed();
        }
        list.saveSoon();
        return this.#catchUp.checkStored();
      case 'storage':
        if (change.database !== 'cache') return;
        for (const { replica } of sessions.all()) replica.cacheChanged();
        list.cacheChanged().catch(ignoreOnceAborted(this.context.signal));
    }
  }
}
