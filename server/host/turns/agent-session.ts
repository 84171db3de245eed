import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { ignore, Queue } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import type {
  Answer,
  FilePart,
  HostRow,
  Json,
  JsonObject,
  PendingRequest,
} from '../../../src/shared/model.ts';
import type { History, RowWriter, RunnerSession } from '../agent.ts';
import type { Broadcaster } from '../broadcaster.ts';
import type { NodeContext } from '../context.ts';
import { toJson, weight } from '../edits.ts';
import type { Pace } from '../pace.ts';
import { TITLE_LIMIT } from '../params.ts';
import { readWholeFile } from '../records/files.ts';
import { measure, readExtent, type Read } from '../records/history.ts';
import { gone } from '../records/sessions.ts';
import type { Share } from '../users.ts';
import { RowDraft, type DraftOwner } from './draft.ts';
import type { SessionWriter } from './session-writer.ts';

/** An agent that never waits for anything must still let the process serve others, and its stop. */
const SLICE_MS = 2;
/** With more than this on its way to followers, an agent waits. */
const UNTOLD_CHARS = 256 * 1024;

export interface SessionAccess {
  readonly context: NodeContext;
  readonly broadcaster: Broadcaster;
  readonly writer: SessionWriter;
  /** The writer to use now, which is a new one if the session was released. None once it is lost. */
  readonly currentWriter: () => SessionWriter | undefined;
}

/** What an agent is given of a session. Used between turns, it takes hold of the session again. */
export class AgentSession implements RunnerSession {
  readonly id: string;
  readonly key: string;
  readonly user: string;
  /** Whether the agent has written a row through it. */
  spoke = false;
  readonly #access: SessionAccess;
  readonly #read: Read;
  readonly #pace: Pace;
  readonly #drafts: DraftOwner;
  readonly #telling = new Queue();
  readonly #untold = new Set<Promise<void>>();
  #writer: SessionWriter;
  #untoldChars = 0;
  #slice: { readonly endsAt: number; readonly over: Promise<void> } | undefined;
  #revoked = false;

  /** What it writes counts against `reply`. */
  constructor(access: SessionAccess, reply?: Share) {
    const { id, num, owner } = access.writer.session;
    [this.id, this.key, this.user] = [id, String(num), owner];
    this.#access = access;
    this.#writer = access.writer;
    this.#read = (work) => access.context.users.read(owner, work);
    this.#pace = access.context.users.pace;
    this.#drafts = {
      changed: (draft) => this.#writable()?.rowChanged(draft),
      wrote: (chars) => this.#pace.stored(owner, chars),
      grew: (chars) => reply?.add(chars),
    };
  }

  get options(): JsonObject | undefined {
    return this.#writer.agentState?.options;
  }

  get memory(): Json | undefined {
    return this.#writer.agentState?.memory;
  }

  remember(memory: Json): Promise<void> {
    const writer = this.#writable();
    if (writer?.agentState)
      writer.agentState.memory = writer.change().fields.memory = toJson(memory);
    const saved = writer?.saved() ?? Promise.reject(gone(this.id));
    // An agent that does not wait for it must not bring the server down.
    saved.catch(ignore);
    return saved;
  }

  async history(): Promise<History> {
    const { limits } = this.#access.context;
    const { num } = this.#writer.session;
    await this.#writer.saved();
    const extent = await measure(this.#read, num, limits.historyBytes);
    const fileBytes = limits.historyFileBytes;
    const { truncated } = extent;
    this.#pace.read(this.user, extent.bytes);
    const rows = await readExtent(this.#read, num, extent);
    const start = truncated ? rows.findIndex(({ role }) => role === 'user') : 0;
    if (start >= 0) return { rows: rows.slice(start), truncated, fileBytes };
    const message = `This turn is longer than the ${limits.historyBytes} bytes that an agent is given (limits.historyBytes).`;
    throw new ThroughlineError('limit', message);
  }

  async rows(): Promise<readonly HostRow[]> {
    return (await this.history()).rows;
  }

  async file({ ref, size = 0 }: FilePart): Promise<Uint8Array> {
    const id = typeof ref === 'string' ? ref : '';
    this.#pace.read(this.user, size);
    return readWholeFile(this.#read, this.#writer.session.num, id);
  }

  addRow({ role, parts, data }: Pick<HostRow, 'role' | 'parts' | 'data'>): RowWriter {
    this.spoke = true;
    return RowDraft.add({ role, parts, data }, this.#drafts);
  }

  editRow(row: HostRow): RowWriter {
    this.spoke = true;
    return RowDraft.edit(row, this.#drafts);
  }

  async room(): Promise<void> {
    // If the session is lost, the turn's signal says so.
    if (this.#writer.full) await this.#writer.saved().catch(ignore);
    if (this.#untoldChars > UNTOLD_CHARS) await this.told();
    await this.#pace.wait(this.user);
    // A slice starts with its first piece. If an agent that has only been waiting were made to pause,
    // the pieces that have piled up for it would each miss a commit.
    this.#slice ??= {
      endsAt: performance.now() + SLICE_MS,
      over: setImmediate().then(() => void (this.#slice = undefined)),
    };
    if (performance.now() >= this.#slice.endsAt) await this.#slice.over;
  }

  tell(given: Json): void {
    const value = toJson(given) ?? null;
    const chars = weight(value) + 100;
    if (chars > LIMITS.rowChars) {
      throw new ThroughlineError('limit', `A value holds at most ${LIMITS.rowChars} characters.`);
    }
    if (this.#revoked) return;
    const { session } = this.#writer;
    const saved = this.#writer.saved().then(() => true, ignore);
    this.#untoldChars += chars;
    this.#pace.read(this.user, chars);
    // The queue keeps the order, and does not wait for each value to reach the other nodes.
    const told: Promise<void> = this.#telling
      .run(async () => [(await saved) && this.#access.broadcaster.tell(session, value)])
      .then(async ([sent]) => {
        await sent;
        this.#untoldChars -= chars;
        this.#untold.delete(told);
      });
    this.#untold.add(told);
  }

  /** Resolves when all that it has told has left for every follower, or cannot. */
  async told(): Promise<void> {
    await Promise.all(this.#untold);
  }

  async ask(content: object, signal: AbortSignal): Promise<Answer | undefined> {
    const request = named(content);
    return this.#writable()?.ask(request, signal);
  }

  report(error: unknown): void {
    this.#access.context.onError(error, `the agent failed in session ${this.id}`);
  }

  setTitle(given: string): void {
    const title = given.trim().slice(0, TITLE_LIMIT);
    const writer = title ? this.#writable() : undefined;
    if (writer) writer.change().fields.title = title;
  }

  project(name: string, value: Json): void {
    const copy = toJson(value) ?? null;
    this.#writable()?.change().projections.set(name, copy);
  }

  /** From now on its writes do nothing. */
  revoke(): void {
    this.#revoked = true;
  }

  #writable(): SessionWriter | undefined {
    if (this.#revoked || this.#access.context.signal.aborted) return undefined;
    const writer = this.#access.currentWriter();
    this.#writer = writer ?? this.#writer;
    return writer;
  }
}

/** The Host names every request, so that a late answer cannot meet a later request's id. */
export function named(request: object): PendingRequest {
  return toJson({ ...request, id: randomUUID() }) as PendingRequest;
}
