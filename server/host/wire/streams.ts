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
const BEHIND_CHARS = 64 * 1024 * 1024;

export const sessionLane = (id: string): string => `session ${id}`;

/** Numbered events on their way to one client. */
export class EventStream {
  /** The number of the last frame that has left whole. */
  seq = 0;
  /** Stops listening to the broadcaster. */
  unsubscribe: (() => void) | undefined;
  #ended = false;
  readonly #pipe: Pipe;
  readonly #name: string;
  readonly #lane: string;

  constructor(pipe: Pipe, name: string, lane: string) {
    this.#pipe = pipe;
    this.#name = name;
    this.#lane = lane;
  }

  end(): void {
    this.#ended = true;
    this.unsubscribe?.();
  }

  protected queue(make: () => WireEvent | ListEvent | undefined): void {
    this.#pipe.queue(this.#lane, {
      make: () => {
        const event = this.#ended ? undefined : make();
        return event && JSON.stringify({ stream: this.#name, seq: this.seq + 1, event });
      },
      sent: () => this.seq++,
    });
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
    this.queue(() => {
      const newest = this.#unsent.get(id);
      this.#unsent.delete(id);
      return newest;
    });
  }
}

interface UnsentRow {
  row: HostRow;
  /** What has changed since the version that the client has. */
  edits: readonly Edit[] | undefined;
  readonly chars: number;
}

/** A client that is behind gets each row's newest version, and only what it lacks of that. */
export class SessionStream extends EventStream {
  readonly #wantsEdits: boolean;
  readonly #unsent = new Map<string, UnsentRow>();
  /** The version that the client has of each row that it can edit. */
  readonly #versions = new Map<string, number>();
  #unsentChars = 0;
  #token: string | undefined;
  #broken = false;

  constructor(pipe: Pipe, name: string, session: string, wantsEdits: boolean) {
    super(pipe, name, sessionLane(session));
    this.#wantsEdits = wantsEdits;
  }

  hear(event: BroadcastEvent): void {
    if (this.#broken) return;
    if (event.type === 'row') return this.#rowChanged(event.row, event.edits);
    if (event.type === 'remove') this.#versions.delete(event.id);
    if (event.type !== 'token') return this.queue(() => event);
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
    const chars = weight(row);
    if ((this.#unsentChars += chars) > BEHIND_CHARS) return this.#break();
    this.#unsent.set(row.id, { row, edits, chars });
    this.queue(() => this.#take(row.id));
  }

  #take(id: string): WireEvent | undefined {
    const unsent = this.#unsent.get(id);
    if (!unsent) return undefined;
    this.#unsent.delete(id);
    this.#unsentChars -= unsent.chars;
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
