import { ignore } from '../shared/async.ts';
import { apply } from '../shared/patch.ts';
import type { Batch, Topic } from '../shared/protocol.ts';
import type { Attachment } from './link/link.ts';

export interface Subscriber<T> {
  /** Asked again for each new worker. */
  topic(): Topic;
  /**
   * `first` marks a worker's first snapshot. It may return an equal value for later patches to
   * build on, so that rows keep their identity from one worker to the next.
   */
  receive(value: T, first: boolean): T | undefined;
}

interface Subscription {
  readonly subscriber: Subscriber<unknown>;
  /** The worker's state as of the last batch. */
  value?: unknown;
}

/** The tab's copy of what it subscribes to. The tab owns its subscriptions; workers come and go. */
export class Mirror {
  readonly #subscriptions = new Map<number, Subscription>();
  #attachment: Attachment | undefined;
  #count = 0;

  /** Returns a function that unsubscribes. */
  subscribe<T>(subscriber: Subscriber<T>): () => void {
    const number = ++this.#count;
    this.#subscriptions.set(number, { subscriber });
    this.#attachment?.remote.subscribe(number, subscriber.topic()).catch(ignore);
    return () => {
      this.#subscriptions.delete(number);
      this.#attachment?.remote.unsubscribe(number).catch(ignore);
    };
  }

  attach(attachment: Attachment | undefined): void {
    this.#attachment = attachment;
    for (const [number, subscription] of this.#subscriptions) {
      subscription.value = undefined;
      attachment?.remote.subscribe(number, subscription.subscriber.topic()).catch(ignore);
    }
  }

  apply({ patches }: Batch): void {
    for (const [number, patch] of patches) {
      const subscription = this.#subscriptions.get(number);
      // A listener may have closed the link in the middle of this batch.
      if (!subscription || !this.#attachment) continue;
      const first = subscription.value === undefined;
      const value = apply(subscription.value, patch);
      subscription.value = subscription.subscriber.receive(value, first) ?? value;
    }
  }
}
