import type { Row } from '../../shared/model.ts';
import { share } from '../../shared/patch.ts';
import {
  groupByMessage,
  toUIMessage,
  toUIParts,
  type UIMessage,
  type UIPart,
} from '../../shared/ui-messages/index.ts';
import type { FileUrls } from './file-urls.ts';

/** Rows never change, so each is converted once. */
const converted = new WeakMap<Row, UIPart[]>();

function partsOf(row: Row): UIPart[] {
  let parts = converted.get(row);
  if (!parts) converted.set(row, (parts = toUIParts(row)));
  return parts;
}

/**
 * Reads rows as messages, again and again. Only the messages from the first changed row onward are
 * built anew, so a piece of a reply costs the same in any window. The rest keep their identity.
 */
export class Transcript {
  readonly #files: FileUrls;
  #filesLoaded = 0;
  #rows: readonly Row[] = [];
  /** For each stored message, the index of its first row. */
  #starts: number[] = [];
  #messages: UIMessage[] = [];

  constructor(files: FileUrls) {
    this.#files = files;
  }

  /** `finish` is given the newest stored messages. It may change the last, and add more. */
  read(rows: readonly Row[], finish: (newest: UIMessage[]) => UIMessage[]): UIMessage[] {
    const before = this.#filesLoaded === this.#files.loaded ? this.#rows : [];
    let same = 0;
    while (same < rows.length && rows[same] === before[same]) same++;
    // The last message that begins in unchanged rows may go on in the others.
    const lastUnchanged = this.#starts.findLastIndex((start) => start < same);
    const kept = Math.max(lastUnchanged, 0);
    let index = this.#starts[lastUnchanged] ?? 0;

    this.#starts.length = kept;
    const newest = groupByMessage(rows.slice(index)).map(([first, ...others]) => {
      this.#starts.push((index = rows.indexOf(first, index)));
      const fill = (row: Row): Row => this.#files.fill(row);
      return toUIMessage([fill(first), ...others.map(fill)], partsOf);
    });
    const oldTail = this.#messages.slice(kept);
    const tail = share(oldTail, finish(newest));
    if (tail !== oldTail) this.#messages = this.#messages.slice(0, kept).concat(tail);
    this.#rows = rows;
    this.#filesLoaded = this.#files.loaded;
    return this.#messages;
  }

  /** The first row of a message that the last `read` gave, if that message is stored. */
  firstRowOf(messageId: string): Row | undefined {
    const start = this.#starts.findLast((_, index) => this.#messages[index]?.id === messageId);
    return start === undefined ? undefined : this.#rows[start];
  }
}
