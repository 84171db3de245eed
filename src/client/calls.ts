import { abortable, abortError, ignore, onAbort } from '../shared/async.ts';
import { check, hasCode } from '../shared/errors.ts';
import {
  fromResult,
  type Commands,
  type Input,
  type Output,
  type Result,
} from '../shared/protocol.ts';
import { sleep, type Runtime } from '../shared/runtime.ts';
import { workerLost } from './link/dialer.ts';
import type { Attachment, Link } from './link/link.ts';

const ATTACH_LIMIT_MS = 30_000;
const MAX_REPEATS = 3;

let callCount = 0;

/** Whose data a tab shows. */
export interface Shown {
  /** Undefined until a worker, or the disk, has said. */
  readonly identity: string | undefined;
  /** What the user did before that is for the first identity that the tab hears of. */
  readonly firstIdentity: string | undefined;
}

/** Calls to the worker. Comlink's own would never settle once the port is dead. */
export class Calls {
  readonly #link: Link;
  readonly #runtime: Runtime;
  readonly #shown: Shown;

  constructor(link: Link, runtime: Runtime, shown: Shown) {
    this.#shown = shown;
    this.#link = link;
    this.#runtime = runtime;
  }

  /** For a series of calls that must all go to the identity that shows now. */
  forShownIdentity(): Calls {
    const shown = this.#shown;
    return new Calls(this.#link, this.#runtime, {
      identity: shown.identity,
      get firstIdentity() {
        return shown.firstIdentity;
      },
    });
  }

  /** Rejects with `worker-lost` if the worker ends first, and then the outcome is unknown. */
  async once<Name extends keyof Commands>(
    name: Name,
    input: Input<Name>,
    signal?: AbortSignal,
  ): Promise<Output<Name>> {
    const { identity } = this.#shown;
    const attachment = await this.#attachment(signal);
    return this.#post(attachment, name, input, {
      identity: identity ?? this.#shown.firstIdentity,
      signal,
    });
  }

  async #post<Name extends keyof Commands>(
    { remote, signal: attached }: Attachment,
    name: Name,
    input: Input<Name>,
    { identity, signal, repeated }: { identity?: string; signal?: AbortSignal; repeated?: boolean },
  ): Promise<Output<Name>> {
    if (signal?.aborted) throw abortError(signal);
    const call = ++callCount;
    const reply = abortable<Result<unknown>>(
      remote.run(call, name, input, identity, repeated),
      attached,
    ).catch((error: unknown) => {
      if (this.#link.signal.aborted) throw abortError(this.#link.signal);
      throw attached.aborted && !hasCode(error, 'signed-out') ? workerLost() : error;
    });
    // A worker that cannot hear the cancel has ended, and the call with it.
    const stopListening = onAbort(signal, () => void remote.cancel(call).catch(ignore));
    return fromResult(await abortable(reply, signal).finally(stopListening)) as Output<Name>;
  }

  /** For commands that do no harm twice: they move on to the next worker. */
  async repeating<Name extends keyof Commands>(
    name: Name,
    input: Input<Name>,
    signal?: AbortSignal,
    onRepeat?: () => void,
  ): Promise<Output<Name>> {
    let { identity } = this.#shown;
    for (let repeats = 0; ; repeats++) {
      const attachment = await this.#attachment(signal);
      // A repeat names what the first try named, so that no two identities carry it out.
      if (repeats === 0) identity ??= this.#shown.firstIdentity;
      try {
        return await this.#post(attachment, name, input, {
          identity,
          signal,
          repeated: repeats > 0,
        });
      } catch (error) {
        if (!hasCode(error, 'worker-lost') || repeats === MAX_REPEATS) throw error;
        // A displaced worker may say so in its reply before it sends the tab away. The wait
        // rejects when that happens, which only ends it early.
        await sleep(this.#runtime, 1000, attachment.signal).catch(ignore);
        onRepeat?.();
      }
    }
  }

  async #attachment(signal: AbortSignal | undefined): Promise<Attachment> {
    check(!signal || typeof signal.aborted === 'boolean', '`signal` must be an AbortSignal.');
    const link = this.#link;
    if (!link.attachment) {
      await sleep(this.#runtime, ATTACH_LIMIT_MS, signal, link.attached.next(link.signal));
    }
    if (link.signal.aborted) throw abortError(link.signal);
    if (!link.attachment) throw link.failure ?? workerLost('No worker could be started.');
    return link.attachment;
  }
}
