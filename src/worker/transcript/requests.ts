import type { PendingRequest } from '../../shared/model.ts';
import type { SessionEvent } from '../connection/contract.ts';

type RequestEvent = Extract<SessionEvent, { type: 'request' | 'request-closed' }>;

/** The requests that wait in one session: a baseline, with a journal replayed over it. */
export class Requests {
  list: readonly PendingRequest[] = [];
  #journal: RequestEvent[] | undefined;

  receive(event: RequestEvent): void {
    this.#journal?.push(event);
    this.list = changed(this.list, event);
  }

  /** A later pull supersedes this one. */
  async pull(fetch: () => Promise<readonly PendingRequest[]>): Promise<void> {
    const journal: RequestEvent[] = [];
    this.#journal = journal;
    const baseline = await fetch();
    if (this.#journal !== journal) return;
    this.list = journal.reduce(changed, baseline);
    this.#journal = undefined;
  }
}

function changed(list: readonly PendingRequest[], event: RequestEvent): readonly PendingRequest[] {
  if (event.type === 'request-closed') return list.filter(({ id }) => id !== event.id);
  const index = list.findIndex(({ id }) => id === event.request.id);
  return index < 0 ? [...list, event.request] : list.with(index, event.request);
}
