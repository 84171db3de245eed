import { LIMITS } from '../../../shared/limits.ts';
import { Recent } from '../../../shared/wire/recent.ts';
import type { OpenCodeMessage } from './messages.ts';
import { openText, type Piece, withText } from './parts.ts';

const CAPACITY = 128;

/**
 * Text as it streams, in every session. OpenCode stores a text only once it is whole, and its deltas
 * have no offsets, so the only way to know a text so far is to have heard all of it.
 */
export class Drafts {
  /** `unbroken`: no delta has been missed, so the next one belongs at the end. */
  readonly #drafts = new Recent<{ piece: Piece; unbroken: boolean }>(CAPACITY);

  /** Keeps what an earlier connection heard, so that a reconnect takes back no text. */
  constructor(earlier?: Drafts) {
    for (const [id, { piece }] of earlier ? earlier.#drafts : []) {
      this.#drafts.set(id, { piece, unbroken: false });
    }
  }

  /** Notes a part that came whole. */
  update(piece: Piece): void {
    const open = openText(piece) !== undefined;
    // The finished text is kept too, for a reply that was read before it and arrives after it.
    if (open || this.#drafts.has(piece.id)) this.#drafts.set(piece.id, { piece, unbroken: open });
  }

  /** The part with the delta added, or undefined if that would leave a hole in its text. */
  append(id: string, delta: string): Piece | undefined {
    const draft = this.#drafts.get(id);
    if (!draft?.unbroken) return undefined;
    const text = openText(draft.piece) + delta;
    const piece = withText(draft.piece, text);
    this.#drafts.set(id, { piece, unbroken: text.length <= LIMITS.rowChars });
    return piece;
  }

  /** Deltas may have been missed. Each text stays as it is until it comes whole. */
  interrupt(): void {
    for (const draft of this.#drafts.values()) draft.unbroken = false;
  }

  /** Puts what has streamed into a message that was read from OpenCode's storage. */
  fill(message: OpenCodeMessage): OpenCodeMessage {
    const pieces = message.pieces.map(
      (piece) => (openText(piece) === '' && this.#drafts.get(piece.id)?.piece) || piece,
    );
    return { ...message, pieces };
  }
}
