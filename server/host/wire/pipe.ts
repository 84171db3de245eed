import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { Bell, ignore } from '../../../src/shared/async.ts';
import { SLICE_CHARS } from '../../../src/worker/hosts/embedded/protocol.ts';
import type { Share } from '../users.ts';

const MIN_WINDOW_BYTES = 32 * 1024;
/** Replies of up to this much go beyond the window, so that a page costs one round trip. */
const BURST_BYTES = 160 * 1024;
const PING_EVERY_BYTES = 8 * 1024;
/**
 * At most as much is in flight as the client read in this time, which bounds how long a frame
 * waits.
 */
const WINDOW_MS = 1000;
/** A client's requests wait while this much of its replies is unsent. */
const BACKLOG_CHARS = 16 * 1024 * 1024;
const CUT_BYTES = 64 * 1024 * 1024;
const SILENCE_MS = 60_000;

/** A message that is made only when its turn comes, so that it says what is newest. */
export interface Outgoing {
  /** Undefined if there is nothing to say after all. */
  make(): string | Uint8Array | undefined;
  /** Known only of a reply, which is made at once. */
  readonly length?: number;
  /** Its last slice has been handed to the socket. */
  sent?(): void;
}

interface Track {
  readonly waiting: Outgoing[];
  current?: {
    readonly message: Outgoing;
    readonly text: string | Uint8Array;
    readonly id: number;
    at: number;
  };
}

/**
 * The sending side of a socket. Messages keep their order within a track, and tracks take turns. Only
 * about a second's worth is on its way at a time, which pings measure, because what lies in the
 * network's buffers can be neither overtaken nor replaced.
 */
export class Pipe {
  /** What the connection holds in memory, once its user is known. */
  share: Share | undefined;
  /** Hears the length of each message that is made. */
  made: (length: number) => void = ignore;
  readonly #socket: WebSocket;
  readonly #tracks = new Map<string, Track>();
  readonly #moved = new Bell();
  readonly #bytes = { sent: 0, pinged: 0, taken: 0 };
  #lately = { bytes: 0, at: 0 };
  /** The last long reply that left whole. What follows it need not wait until it has been read. */
  #burst = { bytes: 0, end: 0 };
  #backlogChars = 0;
  #messages = 0;
  #due = false;

  constructor(socket: WebSocket, raw: Duplex) {
    this.#socket = socket;
    let heard = true;
    raw.on('data', () => (heard = true));
    const watch = setInterval(() => {
      if (heard) this.#ping();
      else socket.terminate();
      heard = false;
    }, SILENCE_MS).unref();
    // After a broken or oversized frame, `ws` closes the socket itself.
    socket.on('error', ignore);
    socket.on('pong', (data) => this.#taken(Number(data.toString())));
    socket.on('close', () => {
      clearInterval(watch);
      this.#tracks.clear();
      this.#moved.ring();
    });
  }

  get open(): boolean {
    return this.#socket.readyState === this.#socket.OPEN;
  }

  /** The client has too much to read to be given more replies. */
  get full(): boolean {
    return this.#backlogChars > BACKLOG_CHARS;
  }

  queue(name: string, message: Outgoing): void {
    if (!this.open) return;
    const track = this.#tracks.get(name) ?? { waiting: [] };
    track.waiting.push(message);
    this.#tracks.set(name, track);
    if (this.#due) return;
    this.#due = true;
    // One commit's events are all queued before the first is made.
    queueMicrotask(() => this.#pump());
  }

  /** Calls back once all that the track has now has left. */
  after(name: string, callback: () => undefined): void {
    if (this.#tracks.has(name)) this.queue(name, { make: callback });
    else callback();
  }

  /** Bytes go as binary frames, and anything else as JSON. */
  send(track: string, frame: unknown): void {
    // Probes are answered without waiting for `room`, so they need a bound of their own.
    if (this.#backlogChars > CUT_BYTES) return this.#socket.terminate();
    const text = frame instanceof Uint8Array ? frame : JSON.stringify(frame);
    this.#backlogChars += text.length;
    this.share?.add(text.length);
    this.made(text.length);
    this.queue(track, {
      make: () => text,
      length: text.length,
      sent: () => {
        this.#backlogChars -= text.length;
        this.share?.add(-text.length);
        this.#moved.ring();
      },
    });
  }

  /** Resolves when the client has read enough to be given more replies. */
  async room(): Promise<void> {
    while (this.open && this.full) await this.#moved.next();
  }

  #pump(): void {
    const bytes = this.#bytes;
    const window = Math.max(MIN_WINDOW_BYTES, this.#takenLately());
    for (const [name, track] of this.#tracks) {
      const room = window - (bytes.sent - bytes.taken);
      const length = (track.current ? undefined : track.waiting[0]?.length) ?? Infinity;
      const whole = length <= BURST_BYTES + Math.min(0, room);
      const spared = Math.max(0, Math.min(this.#burst.bytes, this.#burst.end - bytes.taken));
      if (!this.open || (room + spared <= 0 && !whole)) continue;
      this.#advance(track, whole);
      // Putting it back last gives every other track a turn first.
      this.#tracks.delete(name);
      if (track.current || track.waiting.length > 0) this.#tracks.set(name, track);
    }
    this.#due = false;
  }

  #advance(track: Track, whole: boolean): void {
    if (!track.current) {
      const message = track.waiting.shift();
      const text = message?.make();
      if (!message || text === undefined) return;
      if (message.length === undefined) this.made(text.length);
      if (whole || text.length <= SLICE_CHARS) {
        this.#write(text);
        if (text.length > SLICE_CHARS) this.#burst = { bytes: text.length, end: this.#bytes.sent };
        return message.sent?.();
      }
      track.current = { message, text, id: ++this.#messages, at: 0 };
    }
    const { message, text, id, at } = track.current;
    const last = (track.current.at += SLICE_CHARS) >= text.length;
    const part = text.slice(at, at + SLICE_CHARS);
    this.#write(typeof part === 'string' ? JSON.stringify({ slice: id, text: part, last }) : part);
    if (!last) return;
    track.current = undefined;
    message.sent?.();
  }

  #write(text: string | Uint8Array): void {
    // Only a client that answers pings which it has not read can get this far behind.
    if (this.#socket.bufferedAmount > CUT_BYTES) return this.#socket.terminate();
    this.#socket.send(text);
    this.#bytes.sent += Buffer.byteLength(text);
    if (this.#bytes.sent - this.#bytes.pinged >= PING_EVERY_BYTES) this.#ping();
  }

  /** Every client answers a ping with its content, once it has read all that came before. */
  #ping(): void {
    this.#bytes.pinged = this.#bytes.sent;
    this.#socket.ping(String(this.#bytes.sent));
  }

  #taken(taken: number): void {
    const bytes = this.#bytes;
    if (!(taken > bytes.taken && taken <= bytes.sent)) return;
    this.#lately = { bytes: this.#takenLately() + taken - bytes.taken, at: performance.now() };
    bytes.taken = taken;
    this.#pump();
  }

  #takenLately(): number {
    return this.#lately.bytes * Math.exp((this.#lately.at - performance.now()) / WINDOW_MS);
  }
}
