import { Journal } from '../../shared/journal.ts';
import type { PendingRequest } from '../../shared/model.ts';
import type { SessionEvent } from '../connection/contract.ts';

type RequestEvent = Extract<SessionEvent, { type: 'request' | 'request-closed' }>;

/** The requests that wait in one session: a baseline, with a journal replayed over it. */
export class WaitingRequests {
  list: readonly PendingRequest[] = [];
  /** Whether the list has come from the Host. Until then it is what was stored, if anything. */
  heard = false;
  /** The signal of the follow during which the list was last pulled. */
  #pulledUnder: AbortSignal | undefined;
  readonly #journal = new Journal<RequestEvent>();

  /** Whether the list has been pulled since the last break. */
  get current(): boolean {
    return this.#pulledUnder?.aborted === false;
  }

  restore(stored: readonly PendingRequest[]): void {
    if (!this.heard) this.list = stored;
  }

  receive(event: RequestEvent): void {
    this.#journal.record(event);
    this.list = changed(this.list, event);
    this.heard = true;
  }

  pull(request: () => Promise<readonly PendingRequest[]>, signal: AbortSignal): Promise<void> {
    return this.#journal.read(request, (baseline, events) => {
      signal.throwIfAborted();
      this.list = events.reduce(changed, baseline);
      this.#pulledUnder = signal;
      this.heard = true;
    });
  }
}

function changed(list: readonly PendingRequest[], event: RequestEvent): readonly PendingRequest[] {
  if (event.type === 'request-closed') return list.filter(({ id }) => id !== event.id);
  const index = list.findIndex(({ id }) => id === event.request.id);
  return index < 0 ? [...list, event.request] : list.with(index, event.request);
}
