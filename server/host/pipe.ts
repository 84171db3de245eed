import type { WebSocket } from 'ws';
import { ignore } from '../../src/shared/async.ts';

const PAUSE_BYTES = 1024 * 1024;
const CUT_BYTES = 64 * 1024 * 1024;

/**
 * A socket whose client cannot make the Host buffer without bound. While its replies are unread,
 * its requests wait. Events cannot wait, so one that falls far behind is cut off, and repairs itself
 * from pages when it returns.
 */
export class Pipe {
  readonly #socket: WebSocket;
  readonly #receive: (data: string) => void;
  readonly #unread: Buffer[] = [];

  constructor(socket: WebSocket, receive: (data: string) => void) {
    this.#socket = socket;
    this.#receive = receive;
    // After a broken or oversized frame, `ws` closes the socket itself.
    socket.on('error', ignore);
    socket.on('message', (data: Buffer) => {
      this.#unread.push(data);
      this.#read();
    });
  }

  send(frame: unknown): void {
    if (this.#socket.bufferedAmount > CUT_BYTES) this.#socket.terminate();
    else this.#socket.send(JSON.stringify(frame), () => this.#read());
  }

  close(code: number): void {
    this.#socket.close(code);
  }

  #read(): void {
    const socket = this.#socket;
    while (socket.readyState === socket.OPEN && socket.bufferedAmount < PAUSE_BYTES) {
      const data = this.#unread.shift();
      if (!data) break;
      this.#receive(data.toString());
    }
    if (socket.readyState !== socket.OPEN) this.#unread.length = 0;
    if (this.#unread.length > 0) socket.pause();
    else if (socket.isPaused) socket.resume();
  }
}
