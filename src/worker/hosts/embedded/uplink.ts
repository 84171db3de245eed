import { Bell, ignore, Queue } from '../../../shared/async.ts';
import { ThroughlineError } from '../../../shared/errors.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Transfer } from '../../connection/contract.ts';
import * as schemas from './schemas.ts';

const MIN_BLOCK_BYTES = 8 * 1024;
/** What leaves before anything is known of the link. */
const FIRST_WINDOW_BYTES = 3 * MIN_BLOCK_BYTES;
const MAX_WINDOW_BYTES = 2 * 1024 * 1024;
/** So much is kept on its way that another request waits about this long behind it. */
const QUEUE_MS = 400;
/** How much of the measure of the link each receipt keeps. */
const MEMORY = 0.8;
/** A link that has not been used for this long is measured anew. */
const STALE_MS = 1000;

export interface Line {
  request(method: string, params?: unknown): Promise<unknown>;
  /** Sends a binary frame, which the next request gives its meaning. */
  sendBytes(data: ArrayBuffer): void;
  progress(): void;
}

export interface Shipment {
  /** Resolves once the Host has all of it. */
  readonly arrived: Promise<void>;
}

/**
 * Sends large things in blocks, without waiting for each receipt. A receipt says when its block
 * reached the Host, so the first few tell how fast the link is, and how much may be on its way.
 */
export class Uplink {
  readonly #line: Line;
  readonly #turns = new Queue();
  readonly #received = new Bell();
  #flyingBytes = 0;
  #heardAt = -Infinity;
  #windowBytes = FIRST_WINDOW_BYTES;
  /** Of an empty link. `offsetMs` takes a time of sending to one of arrival on the Host's clock. */
  #base: { offsetMs: number; roundTripMs: number } | undefined;
  #lately = { bytes: 0, ms: 0, at: -Infinity };

  constructor(line: Line) {
    this.#line = line;
  }

  /** Resolves when the last block has left. It skips what the Host turns out to have. */
  async ship(data: Blob, method: string, params: object, transfer?: Transfer): Promise<Shipment> {
    const { size } = data;
    const receipts: Promise<void>[] = [];
    let next = 0;
    let failure: { error: unknown } | undefined;
    const sendBlock = async (): Promise<void> => {
      while (this.#flyingBytes >= this.#windowBytes) await this.#received.next(transfer?.signal);
      transfer?.signal.throwIfAborted();
      if (failure) throw failure.error;
      const start = next;
      const length = Math.max(MIN_BLOCK_BYTES, Math.floor(this.#windowBytes / 16));
      const block = await data.slice(start, start + length).arrayBuffer();
      const end = start + block.byteLength;
      next = Math.max(next, end);
      const receipt = this.#send(block, method, { ...params, size, start }).then((received) => {
        if (received < end) throw new ThroughlineError('busy', 'The Host has missed a block.');
        next = Math.max(next, received);
        transfer?.progress(received);
      });
      receipts.push(receipt.catch((error) => void (failure ??= { error })));
    };
    do await this.#turns.run(sendBlock);
    while (next < size);
    const arrived = Promise.all(receipts).then(() => failure && Promise.reject(failure.error));
    // The request that needs it fails too, and its caller then asks why.
    arrived.catch(ignore);
    return { arrived };
  }

  /** Resolves how much of the whole the Host has. */
  async #send(block: ArrayBuffer, method: string, params: object): Promise<number> {
    const stale = this.#flyingBytes === 0 && performance.now() - this.#heardAt > STALE_MS;
    // If it fails, so does the block.
    if (stale) this.#begin().catch(ignore);
    const [bytes, sentAt] = [block.byteLength, performance.now()];
    this.#flyingBytes += bytes;
    try {
      this.#line.sendBytes(block);
      const answer = await this.#line.request(method, params);
      const { received, at } = parse(schemas.BlockReceipt, answer, `answer to ${method}`);
      this.#measure(bytes, sentAt, at);
      this.#line.progress();
      return received;
    } finally {
      this.#flyingBytes -= bytes;
      this.#heardAt = performance.now();
      this.#received.ring();
    }
  }

  async #begin(): Promise<void> {
    const sentAt = performance.now();
    this.#base = undefined;
    this.#lately = { bytes: 0, ms: 0, at: -Infinity };
    this.#windowBytes = FIRST_WINDOW_BYTES;
    const { at } = parse(schemas.Probe, await this.#line.request('probe'), 'probe');
    this.#base = { offsetMs: at - sentAt, roundTripMs: performance.now() - sentAt };
  }

  #measure(bytes: number, sentAt: number, at: number): void {
    if (!this.#base) return;
    const last = this.#lately;
    // A block has the link from when the one before it is through, or from when it gets there.
    const ms = Math.max(0.1, at - Math.max(last.at, sentAt + this.#base.offsetMs));
    this.#lately = { bytes: last.bytes * MEMORY + bytes, ms: last.ms * MEMORY + ms, at };
    // Less than this may have come in one packet, which says nothing of the link.
    if (this.#lately.bytes < MIN_BLOCK_BYTES) return;
    const fitting = (this.#lately.bytes / this.#lately.ms) * (this.#base.roundTripMs + QUEUE_MS);
    this.#windowBytes = Math.max(2 * MIN_BLOCK_BYTES, Math.min(MAX_WINDOW_BYTES, fitting));
  }
}
