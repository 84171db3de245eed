import type { Row } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import {
  groupByMessage,
  keptUIParts,
  toUIMessage,
  type UIMessage,
} from '../../shared/ui-messages/index.ts';
import type { FileUrls } from './file-urls.ts';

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
      return toUIMessage([fill(first), ...others.map(fill)], keptUIParts);
    });
    const oldTail = this.#messages.slice(kept);
    const byId = new Map(oldTail.map((message) => [message.id, message]));
    // Ids may repeat, so the message in the same place comes first.
    const tail = finish(newest).map((message, at) =>
      renewed(oldTail[at]?.id === message.id ? oldTail[at] : byId.get(message.id), message),
    );
    if (!areSame(oldTail, tail)) this.#messages = this.#messages.slice(0, kept).concat(tail);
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

/**
 * `message`, with the identity of whatever is as it was in `old`. A patch between the two would
 * copy and compare all of a growing text for each piece.
 */
function renewed(old: UIMessage | undefined, message: UIMessage): UIMessage {
  if (!old) return message;
  const parts = message.parts.map((part, index) => either(old.parts[index], part));
  const next = { ...message, parts: areSame(old.parts, parts) ? old.parts : parts };
  if ('metadata' in next) next.metadata = either(old.metadata, next.metadata);
  return either(old, next);
}

function either<Value>(old: Value | undefined, value: Value): Value {
  return equal(old, value) ? (old as Value) : value;
}

function areSame(some: readonly unknown[], others: readonly unknown[]): boolean {
  return some.length === others.length && some.every((item, index) => item === others[index]);
}
