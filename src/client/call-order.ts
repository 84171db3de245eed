import { abortable } from '../shared/async.ts';

/** Keeps each session's operations in order, while one of them waits for the bytes of its files. */
export class CallOrder {
  readonly #last = new Map<string, Promise<unknown>>();

  /** With nothing to wait for, `post` is called at once, ahead of whatever the tab calls next. */
  async take<Input, Result>(
    sessionId: string,
    input: Input | Promise<Input>,
    signal: AbortSignal | undefined,
    post: (input: Input) => Promise<Result>,
  ): Promise<Result> {
    const ahead = this.#last.get(sessionId);
    if (!ahead && !(input instanceof Promise)) return post(input);
    const posted = Promise.all([input, ahead]).then(([ready]) => {
      signal?.throwIfAborted();
      return { result: post(ready) };
    });
    const done = Promise.allSettled([ahead, posted]).then(() => {
      if (this.#last.get(sessionId) === done) this.#last.delete(sessionId);
    });
    this.#last.set(sessionId, done);
    return (await abortable(posted, signal)).result;
  }
}
