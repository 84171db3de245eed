import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const WRONG_GUESS_MS = 250;

interface Guess {
  readonly right: boolean;
  readonly socket: Socket;
  readonly resolve: (admitted: boolean) => void;
}

/**
 * Answers one guess at a time, and pauses for a wrong one. Delaying only the refusals would slow
 * nobody: a guesser could try many at once, and take silence for a no.
 */
export class Guesses {
  readonly #waiting: Guess[] = [];
  #answering = false;

  /** Resolves `right` when this guess has had its turn, or false if its client has left by then. */
  judge(right: boolean, socket: Socket): Promise<boolean> {
    return new Promise((resolve) => {
      this.#waiting.push({ right, socket, resolve });
      if (!this.#answering) void this.#answerAll();
    });
  }

  async #answerAll(): Promise<void> {
    this.#answering = true;
    // The newest goes first, so that the owner does not wait behind a heap of wrong guesses.
    for (let guess; (guess = this.#waiting.pop());) {
      const { right, socket, resolve } = guess;
      if (!right && !socket.destroyed) await sleep(WRONG_GUESS_MS);
      resolve(right && !socket.destroyed);
    }
    this.#answering = false;
  }
}
