import { ignore, ignoreOnceAborted } from '../../shared/async.ts';
import { hasCode, toInfo, type ErrorInfo } from '../../shared/errors.ts';
import type { FilePart } from '../../shared/model.ts';
import type { SessionRef } from '../connection/contract.ts';
import type { Context } from '../context.ts';
import type { Cache } from '../storage/cache.ts';
import { keyOfFile } from '../storage/files.ts';
import type { Follow } from './follower.ts';
import type { Saver } from './saver.ts';

/** Fetches the files that a kept session lacks, one at a time. */
export class KeptFiles {
  /** Why the last one could not be had, until one can. */
  error: ErrorInfo | undefined;

  readonly #context: Context;
  readonly #cache: Cache;
  readonly #saver: Saver;
  readonly #onFailure: () => void;
  #wanted = false;
  #runningUnder: Follow | undefined;

  constructor(context: Context, cache: Cache, saver: Saver, onFailure: () => void) {
    this.#context = context;
    this.#cache = cache;
    this.#saver = saver;
    this.#onFailure = onFailure;
  }

  /** It goes on for as long as the follow lasts, and the files are `wanted`. */
  want(wanted: boolean, follow: Follow | undefined, session: SessionRef): void {
    this.#wanted = wanted;
    if (!follow || follow === this.#runningUnder || !this.#next) return;
    const { signal, connection } = (this.#runningUnder = follow);
    const fetchAll = async (progressed: () => void): Promise<void> => {
      for (let file; !signal.aborted && (file = this.#next); progressed())
        await this.#fetch(file, follow, session);
      if (this.#runningUnder === follow) this.#runningUnder = undefined;
    };
    this.#context.retries
      .run(`Fetching the files of ${session.id}`, { signal, polling: connection.polling }, fetchAll)
      .catch(ignoreOnceAborted(signal));
  }

  get #next(): FilePart | undefined {
    return this.#wanted ? this.#saver.stored?.missingFiles?.[0] : undefined;
  }

  async #fetch(file: FilePart, { connection, signal }: Follow, session: SessionRef): Promise<void> {
    const key = keyOfFile(file);
    const data = await connection
      .download?.(session, file, { signal, progress: ignore })
      .catch((error: unknown) => {
        if (hasCode(error, 'rejected', 'gone', 'unsupported')) return undefined;
        if (!signal.aborted) this.error = toInfo(error);
        this.#onFailure();
        throw error;
      });
    signal.throwIfAborted();
    this.error = undefined;
    if (data) await this.#cache.writeFiles(session.id, new Map([[key, data]]), true);
    // The write also brings `stored` up to date.
    await this.#saver.flush({ absentFile: data ? undefined : key });
  }
}
