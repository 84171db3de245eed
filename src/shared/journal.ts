/**
 * A reply shows the state at some moment after its request left, and events go on arriving
 * meanwhile. Replaying those over the reply gives the present state, whichever moment that was.
 */
export class Journal<Event> {
  readonly #open = new Set<Event[]>();

  record(event: Event): void {
    for (const events of this.#open) events.push(event);
  }

  /** `apply` gets the reply and the events since the request in one step, so none falls between. */
  async read<Reply, Result>(
    request: () => Promise<Reply>,
    apply: (reply: Reply, events: readonly Event[]) => Result,
  ): Promise<Result> {
    const events: Event[] = [];
    this.#open.add(events);
    try {
      return apply(await request(), events);
    } finally {
      this.#open.delete(events);
    }
  }
}
