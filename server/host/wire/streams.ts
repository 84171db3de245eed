import type { HostRow } from '../../../src/shared/model.ts';
import type { ListEvent } from '../../../src/worker/connection/contract.ts';
import {
  LIST_STREAM,
  takesEdits,
  type Edit,
  type WireEvent,
} from '../../../src/worker/hosts/embedded/protocol.ts';
import { merged, weight } from '../edits.ts';
import type { BroadcastEvent } from '../broadcaster.ts';
import type { Pipe } from './pipe.ts';

/** A follower that is further behind than this gets a break, and catches up from pages. */
const BEHIND_CHARS = 24 * 1024 * 1024;
/** What a stream, or an event that waits, is taken to cost in memory besides its content. */
const OVERHEAD_CHARS = 1024;

export const sessionLane = (id: string): string => `session ${id}`;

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
  readonly #name: string;
  readonly #lane: string;

  constructor(pipe: Pipe, name: string, lane: string) {
    this.pipe = pipe;
    this.#name = name;
    this.#lane = lane;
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
    this.pipe.queue(this.#lane, {
      make: () => {
        const event = this.#ended ? undefined : make();
        if (!event) release();
        return event && JSON.stringify({ stream: this.#name, seq: this.seq + 1, event });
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
    if (ends) this.pipe.after(sessionLane(event.summary.id), send);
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
  readonly #wantsEdits: boolean;
  readonly #wantsTransients: boolean;
  readonly #unsent = new Map<string, UnsentRow>();
  /** The version that the client has of each row that it can edit. */
  readonly #versions = new Map<string, number>();
  #token: string | undefined;
  #broken = false;

  constructor(
    pipe: Pipe,
    name: string,
    session: string,
    wants: { edits: boolean; transients: boolean },
  ) {
    super(pipe, name, sessionLane(session));
    this.#wantsEdits = wants.edits;
    this.#wantsTransients = wants.transients;
  }

  hear(event: BroadcastEvent): void {
    if (this.#broken || (event.type === 'transient' && !this.#wantsTransients)) return;
    if (this.heldChars > BEHIND_CHARS && event.type !== 'gone') return this.#break();
    if (event.type === 'row') return this.#rowChanged(event.row, event.edits);
    if (event.type === 'remove') this.#versions.delete(event.id);
    if (event.type !== 'token') return this.queue(() => event, weight(event));
    if (!this.#wantsEdits) return;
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
    const [had, version] = [this.#versions.get(id), Number(row.version)];
    if (this.#wantsEdits ? takesEdits(row) : row.streaming) this.#versions.set(id, version);
    else this.#versions.delete(id);
    if (had === undefined || !edits) return { type: 'upsert', row };
    if (this.#wantsEdits) return { type: 'edit', id, version, edits };
    const text = version === had + 1 ? textAppended(row, edits) : undefined;
    return text === undefined ? { type: 'upsert', row } : { type: 'append', id, text };
  }

  #break(): void {
    this.#broken = true;
    this.#token = undefined;
    this.#unsent.clear();
    this.queue(() => ({ type: 'break' }));
  }
}

/** The text, if all that the edits do is what an `append` event can say. */
function textAppended({ parts }: HostRow, [edit, ...others]: readonly Edit[]): string | undefined {
  const type = parts.at(-1)?.type;
  const atEnd = edit?.path.join() === `parts,${parts.length - 1},text`;
  const prose = type === 'text' || type === 'reasoning';
  return atEnd && prose && others.length === 0 ? edit.add : undefined;
}
