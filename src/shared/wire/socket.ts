import { deferred, onAbort, type Deferred } from '../async.ts';
import { ThroughlineError } from '../errors.ts';
import { quoted } from './http.ts';

export interface SocketListener {
  /** A parsed frame, or undefined for one that is not JSON. */
  frame(value: unknown): void;
  /** A binary frame. Without this, it counts as one that is not JSON. */
  bytes?(data: ArrayBuffer): void;
  /** An open socket ended, for any reason but the abort of its signal. */
  closed(error: ThroughlineError): void;
}

export interface JsonSocket {
  /** An `ArrayBuffer` goes as a binary frame. Throws `offline` once the socket has ended. */
  send(frame: unknown): void;
}

/** The WebSocket address of `path` under an http(s) base, which may have a path prefix. */
export function socketUrl(base: string, path: string): string {
  return base.replace(/^http/i, 'ws').replace(/\/+$/, '') + path;
}

/**
 * Opens a WebSocket of JSON frames, which lives until `signal` aborts. A browser hides why a
 * handshake failed, so every failure is `offline`: ask over HTTP to learn more.
 */
export function openSocket(
  url: string,
  listener: SocketListener,
  signal: AbortSignal,
  protocols?: string[],
): Promise<JsonSocket> {
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url, protocols);
    socket.binaryType = 'arraybuffer';
    let state: 'opening' | 'open' | 'ended' = 'opening';
    const send = (frame: unknown): void => {
      if (state !== 'open') throw closedError();
      socket.send(frame instanceof ArrayBuffer ? frame : JSON.stringify(frame));
    };
    socket.onopen = () => {
      state = 'open';
      resolve({ send });
    };
    socket.onmessage = ({ data }) => {
      if (state !== 'open') return;
      if (typeof data !== 'string' && listener.bytes) listener.bytes(data);
      else listener.frame(parseFrame(data));
    };
    // A close event follows every error, but Node's `ws` throws an error that has no listener.
    socket.onerror = () => {};
    socket.onclose = () => {
      const wasOpen = state === 'open';
      state = 'ended';
      stopListening();
      if (wasOpen) listener.closed(closedError());
      else reject(new ThroughlineError('offline', `Cannot open ${quoted(url)}.`));
    };
    const stopListening = onAbort(signal, () => {
      state = 'ended';
      socket.close();
      reject(closedError());
    });
  });
}

/** Matches replies to the requests of one connection. */
export class Replies {
  readonly #waiting = new Map<string, Deferred<unknown>>();
  #count = 0;

  /** Calls `send` with a new id, and settles when that id is answered. */
  async request(send: (id: string) => void): Promise<unknown> {
    const id = String(++this.#count);
    const reply = deferred<unknown>();
    this.#waiting.set(id, reply);
    try {
      send(id);
      return await reply.promise;
    } finally {
      this.#waiting.delete(id);
    }
  }

  resolve(id: string, value: unknown): void {
    this.#waiting.get(id)?.resolve(value);
  }

  reject(id: string, error: Error): void {
    this.#waiting.get(id)?.reject(error);
  }

  /** Call it when the connection ends or is aborted. */
  rejectAll(error: Error = closedError()): void {
    for (const reply of this.#waiting.values()) reply.reject(error);
  }
}

function closedError(): ThroughlineError {
  return new ThroughlineError('offline', 'The connection to the Host closed.');
}

/** Undefined for what is not JSON. */
export function parseFrame(data: unknown): unknown {
  try {
    return JSON.parse(data as string);
  } catch {
    return undefined;
  }
}
