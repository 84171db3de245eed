import { ignore } from '../shared/async.ts';
import type { Json } from '../shared/model.ts';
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
  transient?(value: Json): void;
}

interface Subscription {
  readonly subscriber: Subscriber<unknown>;
  /** The worker's state as of the last batch. */
  value?: unknown;
  /** Set while the subscriber has yet to be given `value`. */
  due?: 'first' | 'next';
}

/**
 * The tab's copy of what it subscribes to. The tab owns its subscriptions; workers come and go.
 * So a call that does not reach one is ignored: the next worker is told everything anew.
 */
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
      subscription.value = subscription.due = undefined;
      attachment?.remote.subscribe(number, subscription.subscriber.topic()).catch(ignore);
    }
  }

  apply({ patches, transients = [] }: Batch): void {
    for (const [number, patch] of patches) {
      const subscription = this.#subscriptions.get(number);
      if (!subscription) continue;
      subscription.due ??= subscription.value === undefined ? 'first' : 'next';
      subscription.value = apply(subscription.value, patch);
    }
    // In the order of subscribing, so the status comes first, and with it any change of identity.
    for (const subscription of this.#subscriptions.values()) {
      const { subscriber, value, due } = subscription;
      // A listener may have closed the link in the middle of this batch.
      if (!due || !this.#attachment) continue;
      subscription.due = undefined;
      subscription.value = subscriber.receive(value, due === 'first') ?? value;
    }
    for (const [number, value] of transients) {
      if (this.#attachment) this.#subscriptions.get(number)?.subscriber.transient?.(value);
    }
  }

  /** Has the present batch give every subscriber its value, changed or not. */
  repeatAll(): void {
    for (const subscription of this.#subscriptions.values()) {
      if (subscription.value !== undefined) subscription.due = 'first';
    }
  }
}
