import type { Duplex } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import * as v from 'valibot';
import type { WebSocket } from 'ws';
import { Queue } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import { Id } from '../params.ts';
import { sizeOf } from '../size.ts';
import type { Pipe } from './pipe.ts';

/** JSON can spell one byte of a prompt in six. */
export const REQUEST_BYTES = 8 * LIMITS.promptBytes;
/** A request of this size is read as it comes, and is never refused for want of room. */
export const SMALL_BYTES = 4096;
/** The most that a request may take once it is parsed. */
const PARSED_BYTES = 2 * REQUEST_BYTES;
/** With this much waiting, the socket is not read. A stranger's frame may be no larger either. */
const WAITING_BYTES = 2 * 1024 * 1024;
/** What a waiting request is taken to cost besides its bytes. */
const OVERHEAD_BYTES = 1024;
const NO_BYTES = new Uint8Array();

const Json = v.pipe(v.string(), v.parseJson());

const RequestFrame = v.pipe(
  Json,
  v.object({
    id: Id,
    method: Id,
    params: v.optional(v.unknown()),
    /** Its `params` are what the `slice` requests before it have brought. */
    sliced: v.optional(v.boolean()),
  }),
);

export interface Request extends v.InferOutput<typeof RequestFrame> {
  /** What it takes in memory. */
  readonly bytes: number;
  /** When it arrived, from which a client learns how fast its link is. */
  readonly at: number;
}

export interface RequestListener {
  /** Returns true for a request that it has answered at once, ahead of those that wait. */
  early(request: Request): boolean;
  /** `read` throws for a frame that is no request. */
  serve(read: () => Request): Promise<void>;
}

/**
 * The receiving side of a socket. It hands requests over one at a time, in order, and counts what it
 * holds against the user's share: a frame that is arriving, those that wait, slices and a block.
 */
export class Inbox {
  readonly #socket: WebSocket;
  readonly #pipe: Pipe;
  readonly #listener: RequestListener;
  readonly #turns = new Queue();
  readonly #bytes = { arriving: 0, waiting: 0, counted: 0 };
  #slices = { parts: [] as Uint8Array[], received: 0, size: 0 };
  /** The last binary frame, which the next `put` or `slice` takes. */
  #block: Uint8Array = NO_BYTES;

  constructor(socket: WebSocket, raw: Duplex, pipe: Pipe, listener: RequestListener) {
    this.#socket = socket;
    this.#pipe = pipe;
    this.#listener = listener;
    raw.prependListener('data', ({ length }: Buffer) => {
      this.#bytes.arriving += length;
      if (!pipe.share && this.#bytes.arriving > WAITING_BYTES) socket.terminate();
      this.#recount();
    });
    // A frame that only answers a ping is six bytes and its content.
    socket.on('pong', ({ length }) => {
      this.#bytes.arriving = Math.max(0, this.#bytes.arriving - length - 6);
    });
    socket.on('message', (data: Buffer, binary) => this.receive(data, binary));
    // The request that is being carried out is held until it is done.
    socket.on('close', () => void this.#turns.run(async () => pipe.share?.end()));
  }

  takeBlock(): Uint8Array {
    const block = this.#block;
    this.#block = NO_BYTES;
    return block;
  }

  /** Takes the block if it is the next of a long request, and returns how much of that is here. */
  addSlice(size: number, start: number): number {
    const block = this.takeBlock();
    if (size > REQUEST_BYTES) {
      throw new ThroughlineError('limit', `A request holds at most ${REQUEST_BYTES} bytes.`);
    }
    if (start === 0) this.#slices = { parts: [], received: 0, size };
    const slices = this.#slices;
    if (start === slices.received && block.length > 0 && start + block.length <= slices.size) {
      // A small block may be a view of a far larger buffer.
      slices.parts.push(new Uint8Array(block));
      slices.received += block.length;
    }
    return slices.received;
  }

  withSlices(request: Request): Request {
    const { parts, received, size } = this.#slices;
    this.#slices = { parts: [], received: 0, size: 0 };
    if (received < size) throw new ThroughlineError('invalid', 'Some slices are missing.');
    const text = Buffer.concat(parts).toString();
    const bytes = checkedSize(text);
    const { success, output } = v.safeParse(Json, text);
    if (!success) throw new ThroughlineError('invalid', 'The slices do not join to JSON.');
    return { ...request, params: output, bytes };
  }

  receive(data: Buffer, isBlock = false): void {
    const [bytes, pipe, at] = [this.#bytes, this.#pipe, performance.now()];
    bytes.arriving = 0;
    if (!isBlock && this.#answeredEarly(data, at)) return;
    bytes.waiting += data.length + OVERHEAD_BYTES;
    this.#pace();
    void this.#turns.run(async () => {
      this.#pace();
      await pipe.room();
      if (isBlock) this.#block = data;
      else if (pipe.open) await this.#listener.serve(() => toRequest(data, at) ?? unreadable());
      bytes.waiting -= data.length + OVERHEAD_BYTES;
      this.#pace();
      this.#recount();
      // SQLite never yields, so a client that sends without a pause would keep others waiting.
      if (bytes.waiting > 0 && !isBlock) await setImmediate();
    });
  }

  /** What it parses is not kept, since that may be far larger than the text. */
  #answeredEarly(data: Buffer, at: number): boolean {
    const request = data.length > SMALL_BYTES ? undefined : toRequest(data, at);
    return request !== undefined && this.#listener.early(request);
  }

  /** Only the client's answers to pings make room in the pipe, so they must be read while it is full. */
  #pace(): void {
    if (this.#bytes.waiting > WAITING_BYTES && !this.#pipe.full) this.#socket.pause();
    else this.#socket.resume();
  }

  #recount(): void {
    const { share } = this.#pipe;
    if (!share) return;
    const { arriving, waiting, counted } = this.#bytes;
    const { received, parts } = this.#slices;
    const kept = received + parts.length * OVERHEAD_BYTES + this.#block.length;
    this.#bytes.counted = arriving + waiting + kept;
    share.add(this.#bytes.counted - counted);
  }
}

function toRequest(data: Buffer, at: number): Request | undefined {
  const text = data.toString();
  const bytes = checkedSize(text);
  const { success, output } = v.safeParse(RequestFrame, text);
  return success ? { ...output, bytes, at } : undefined;
}

function unreadable(): never {
  throw new ThroughlineError('invalid', 'A request is a JSON object with an id and a method.');
}

function checkedSize(json: string): number {
  const bytes = sizeOf(json);
  if (bytes <= PARSED_BYTES) return bytes;
  throw new ThroughlineError('limit', `A request may take ${PARSED_BYTES} bytes once it is read.`);
}
