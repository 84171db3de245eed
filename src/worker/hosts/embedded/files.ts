import { abortable, childOf, Queue } from '../../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { FilePart, Json, PromptFile } from '../../../shared/model.ts';
import { deadline, realRuntime } from '../../../shared/runtime.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Transfer } from '../../connection/contract.ts';
import { openChannel, type RpcChannel } from './channel.ts';
import { BLOCK_BYTES } from './protocol.ts';
import * as schemas from './schemas.ts';

const MIN_BLOCK_BYTES = 8 * 1024;
/** A block is sized to take this long beyond a round trip, which is all that others wait behind it. */
const BLOCK_MS = 500;
const BLOCK_LIMIT_MS = 120_000;

export interface FileHost {
  readonly url: string;
  readonly hello: object;
  readonly identity: string | undefined;
  /** Aborts when the main connection ends. */
  readonly signal: AbortSignal;
}

/** Moves files over a second socket, which is open only while some are on their way. */
export class FileTransfers {
  readonly #host: FileHost;
  #line: FileLine | undefined;

  constructor(host: FileHost) {
    this.#host = host;
  }

  upload(session: string, { id }: PromptFile, data: Blob, transfer: Transfer): Promise<Json> {
    return this.#using(transfer.signal, async (line) => {
      const put = async (start: number, length: number, channel: RpcChannel): Promise<number> => {
        channel.sendBytes(await data.slice(start, start + length).arrayBuffer());
        const answer = await channel.request('put', { session, file: id, size: data.size, start });
        return parse(schemas.PutReceipt, answer, 'answer to put').received;
      };
      // An empty block asks how far an earlier attempt got.
      let sent = await line.turn(0, (length, channel) => put(0, length, channel));
      for (transfer.progress(sent); sent < data.size; transfer.progress(sent)) {
        transfer.signal.throwIfAborted();
        sent = await line.turn(data.size - sent, (length, channel) => put(sent, length, channel));
      }
      return id;
    });
  }

  download(session: string, { ref, mediaType = '' }: FilePart, transfer: Transfer): Promise<Blob> {
    return this.#using(transfer.signal, async (line) => {
      const blocks: Blob[] = [];
      for (let start = 0, size = Infinity; start < size; transfer.progress(start)) {
        transfer.signal.throwIfAborted();
        await line.turn(size - start, async (length, channel) => {
          const answer = await channel.request('get', { session, file: ref, start, length });
          ({ size } = parse(schemas.GetReceipt, answer, 'answer to get'));
          const block = line.takeBytes();
          if (block.size === 0 && start < size) {
            throw new ThroughlineError('host-error', 'The Host sent less than the whole file.');
          }
          blocks.push(block);
          start += block.size;
        });
      }
      return new Blob(blocks, { type: mediaType });
    });
  }

  async #using<T>(signal: AbortSignal, work: (line: FileLine) => Promise<T>): Promise<T> {
    if (!this.#line || this.#line.life.signal.aborted) this.#line = new FileLine(this.#host);
    const line = this.#line;
    line.users++;
    try {
      return await abortable(work(line), signal);
    } finally {
      if (--line.users === 0) line.life.abort();
    }
  }
}

/** One socket, on which all transfers take turns, one block at a time. */
class FileLine {
  readonly life: AbortController;
  users = 0;
  readonly #host: FileHost;
  readonly #turns = new Queue();
  #channel: Promise<RpcChannel> | undefined;
  #bytes = new ArrayBuffer(0);
  #roundTripMs = 0;
  #blockBytes = MIN_BLOCK_BYTES;

  constructor(host: FileHost) {
    this.#host = host;
    this.life = childOf(host.signal);
  }

  /** `move` is told how many of the `wanted` bytes fit this turn. */
  turn<T>(wanted: number, move: (length: number, channel: RpcChannel) => Promise<T>): Promise<T> {
    return this.#turns.run(async () => {
      const channel = await this.#inTime((this.#channel ??= this.#open()));
      const [length, startedAt] = [Math.min(wanted, this.#blockBytes), performance.now()];
      const result = await this.#inTime(move(length, channel));
      if (length === this.#blockBytes) {
        const tookMs = Math.max(1, performance.now() - startedAt - this.#roundTripMs);
        const fitting = Math.round(length * Math.min(2, BLOCK_MS / tookMs));
        this.#blockBytes = Math.max(MIN_BLOCK_BYTES, Math.min(BLOCK_BYTES, fitting));
      }
      return result;
    });
  }

  /** The binary frame that came just before the last reply. */
  takeBytes(): Blob {
    const bytes = new Blob([this.#bytes]);
    this.#bytes = new ArrayBuffer(0);
    return bytes;
  }

  async #open(): Promise<RpcChannel> {
    const { url, hello, identity } = this.#host;
    const listener = {
      closed: () => this.life.abort(),
      bytes: (data: ArrayBuffer) => void (this.#bytes = data),
    };
    const channel = await openChannel(url, listener, this.life.signal);
    // Too many connections now is no reason to give the file up.
    const greeting = await channel.request('hello', { ...hello, files: true }).catch((cause) => {
      throw hasCode(cause, 'limit') ? new ThroughlineError('offline', cause.message) : cause;
    });
    if (parse(schemas.Greeting, greeting, 'greeting').identity !== identity) {
      throw new ThroughlineError('offline', 'Another Host or user now answers at this address.');
    }
    const startedAt = performance.now();
    await channel.probe();
    this.#roundTripMs = performance.now() - startedAt;
    return channel;
  }

  /** The engine probes only the main connection, so silence on this one is noticed here. */
  #inTime<T>(work: Promise<T>): Promise<T> {
    return deadline(realRuntime, work, BLOCK_LIMIT_MS, 'The Host').catch((error) => {
      if (hasCode(error, 'timeout')) this.life.abort();
      throw error;
    });
  }
}
