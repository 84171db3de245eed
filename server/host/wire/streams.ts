import type { HostRow } from '../../../src/shared/model.ts';
import type { ListEvent } from '../../../src/worker/connection/contract.ts';
import {
  LIST_STREAM,
  takesEdits,
  type Edit,
  type ShortFrame,
  type WireEvent,
} from '../../../src/worker/hosts/embedded/protocol.ts';
import { merged, weight } from '../edits.ts';
import type { BroadcastEvent } from '../broadcaster.ts';
import type { Echo } from './echo.ts';
import type { Pipe } from './pipe.ts';

/** A follower that is further behind than this gets a break, and catches up from pages. */
const BEHIND_CHARS = 24 * 1024 * 1024;
/** What a stream, or an event that waits, is taken to cost in memory besides its content. */
const OVERHEAD_CHARS = 1024;

export const sessionTrack = (id: string): string => `session ${id}`;

/** Makes one stream's frames. Text that is added where the last edit began takes a short one. */
export function framer(): (stream: string, seq: number, event: WireEvent | ListEvent) => object {
  let last: { place: string; version: number } | undefined;
  return (stream, seq, event) => {
    if (event.type !== 'edit') return { stream, seq, event };
    const { id, version, edits } = event;
    const before = last;
    last = { place: JSON.stringify([id, edits[0]?.path]), version };
    const text = edits.length === 1 ? edits[0]?.add : undefined;
    if (text === undefined || before?.place !== last.place) return { stream, seq, event };
    const short: ShortFrame = [stream, seq, text];
    return version === before.version + 1 ? short : [...short, version];
  };
}

/** Numbered events on their way to one client. */
export class EventStream {
  /** The number of the last frame that has left whole. */
  seq = 0;
  /** Stops listening to the broadcaster. */
  unsubscribe: (() => void) | undefined;
  protected readonly pipe: Pipe;
  /** What it holds for the client. */
  protected heldChars = 0;
  #ended = false;
  readonly #frameOf = framer();
  readonly #name: string;
  readonly #track: string;

  constructor(pipe: Pipe, name: string, track: string) {
    this.pipe = pipe;
    this.#name = name;
    this.#track = track;
    this.#hold(OVERHEAD_CHARS);
  }

  end(): void {
    this.#hold(-this.heldChars);
    this.#ended = true;
    this.unsubscribe?.();
  }

  /** `chars` is what the event holds until it has left. */
  protected queue(make: () => WireEvent | ListEvent | undefined, chars = 0): void {
    const release = (): void => this.#hold(-chars - OVERHEAD_CHARS);
    this.#hold(chars + OVERHEAD_CHARS);
    this.pipe.queue(this.#track, {
      make: () => {
        const event = this.#ended ? undefined : make();
        if (!event) release();
        return event && JSON.stringify(this.#frameOf(this.#name, this.seq + 1, event));
      },
      sent: () => {
        this.seq++;
        release();
      },
    });
  }

  #hold(chars: number): void {
    if (this.#ended) return;
    this.heldChars += chars;
    this.pipe.share?.add(chars);
  }
}

/** A client that is behind gets each session's newest summary, not every one. */
export class ListStream extends EventStream {
  readonly #unsent = new Map<string | undefined, ListEvent>();

  constructor(pipe: Pipe) {
    super(pipe, LIST_STREAM, LIST_STREAM);
  }

  hear(event: ListEvent): void {
    const id = event.type === 'added' ? event.summary.id : 'id' in event ? event.id : undefined;
    const queued = this.#unsent.has(id);
    this.#unsent.set(id, event);
    if (queued) return;
    const send = (): undefined => {
      this.queue(() => {
        const newest = this.#unsent.get(id);
        this.#unsent.delete(id);
        return newest;
      });
    };
    // A turn must not be seen to end before its last words.
    const ends = event.type === 'added' && !event.summary.running;
    if (ends) this.pipe.after(sessionTrack(event.summary.id), send);
    else send();
  }
}

interface UnsentRow {
  row: HostRow;
  /** What has changed since the version that the client has. */
  edits: readonly Edit[] | undefined;
}

/** A client that is behind gets each row's newest version, and only what it lacks of that. */
export class SessionStream extends EventStream {
  readonly #unsent = new Map<string, UnsentRow>();
  /** The rows that the client has, and can edit. */
  readonly #editable = new Set<string>();
  readonly #whole: (row: HostRow) => WireEvent;
  #token: string | undefined;
  #broken = false;

  constructor(pipe: Pipe, name: string, session: string, echo: Echo) {
    super(pipe, name, sessionTrack(session));
    this.#whole = (row) => echo.eventFor(session, row);
  }

  hear(event: BroadcastEvent): void {
    if (this.#broken) return;
    if (this.heldChars > BEHIND_CHARS && event.type !== 'gone') return this.#break();
    if (event.type === 'row') return this.#rowChanged(event.row, event.edits);
    if (event.type === 'remove') this.#editable.delete(event.id);
    if (event.type !== 'token') return this.queue(() => event, weight(event));
    // A token is queued behind the changes that it covers, and dropped if a newer one comes before
    // it is sent.
    this.#token = event.token;
    this.queue(() => (this.#token === event.token ? event : undefined));
  }

  #rowChanged(row: HostRow, edits: readonly Edit[] | undefined): void {
    const earlier = this.#unsent.get(row.id);
    if (earlier) {
      earlier.row = row;
      earlier.edits = earlier.edits && edits && merged(earlier.edits, edits);
      return;
    }
    this.#unsent.set(row.id, { row, edits });
    const { id } = row;
    this.queue(() => this.#take(id), weight(row));
  }

  #take(id: string): WireEvent | undefined {
    const unsent = this.#unsent.get(id);
    if (!unsent) return undefined;
    this.#unsent.delete(id);
    const { row, edits } = unsent;
    const had = this.#editable.delete(id);
    if (takesEdits(row)) this.#editable.add(id);
    if (!had || !edits) return this.#whole(row);
    return { type: 'edit', id, version: Number(row.version), edits };
  }

  #break(): void {
    this.#broken = true;
    this.#token = undefined;
    this.#unsent.clear();
    this.queue(() => ({ type: 'break' }));
  }
}
