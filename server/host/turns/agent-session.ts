import { randomUUID } from 'node:crypto';
import { ignore } from '../../../src/shared/async.ts';
import type {
  Answer,
  FilePart,
  HostRow,
  Json,
  JsonObject,
  PendingRequest,
} from '../../../src/shared/model.ts';
import type { RowWriter, RunnerSession } from '../agent.ts';
import { toJson } from '../edits.ts';
import { readFile } from '../records/files.ts';
import { readTranscript } from '../records/rows.ts';
import { gone } from '../records/sessions.ts';
import { RowDraft } from './draft.ts';
import type { HeldSession } from './held-session.ts';

export const TITLE_LIMIT = 1000;

/** What an agent is given of a session. Used between turns, it takes hold of the session again. */
export class AgentSession implements RunnerSession {
  readonly id: string;
  readonly key: string;
  readonly user: string;
  /** Whether the agent has added a row through it. */
  spoke = false;
  #held: HeldSession;
  #revoked = false;

  constructor(held: HeldSession) {
    this.#held = held;
    this.id = held.session.id;
    this.key = String(held.session.num);
    this.user = held.session.owner;
  }

  get options(): JsonObject | undefined {
    return this.#held.state?.options;
  }

  get memory(): Json | undefined {
    return this.#held.state?.memory;
  }

  remember(memory: Json): Promise<void> {
    const held = this.#writable();
    if (held?.state) held.state.memory = held.change().fields.memory = toJson(memory);
    const saved = held?.saved() ?? Promise.reject(gone(this.id));
    // An agent that does not wait for it must not bring the server down.
    saved.catch(ignore);
    return saved;
  }

  async rows(): Promise<readonly HostRow[]> {
    const { holder, session } = this.#held;
    await this.#held.saved();
    return holder.context.db.read((tx) => readTranscript(tx, session.num));
  }

  async file({ ref }: FilePart): Promise<Uint8Array> {
    const { holder, session } = this.#held;
    const id = typeof ref === 'string' ? ref : '';
    return (await holder.context.db.read((tx) => readFile(tx, session.num, id))).data;
  }

  addRow({ role, parts, data }: Pick<HostRow, 'role' | 'parts' | 'data'>): RowWriter {
    this.spoke = true;
    return new RowDraft({ role, parts, data }, (draft) => this.#writable()?.rowChanged(draft));
  }

  async ask(content: object, signal: AbortSignal): Promise<Answer | undefined> {
    const request = toJson({ ...content, id: randomUUID() }) as PendingRequest;
    return this.#writable()?.ask(request, signal);
  }

  setTitle(given: string): void {
    const title = given.trim().slice(0, TITLE_LIMIT);
    const held = title ? this.#writable() : undefined;
    if (held) held.change().fields.title = title;
  }

  project(name: string, value: Json): void {
    const copy = toJson(value) ?? null;
    this.#writable()?.change().projections.set(name, copy);
  }

  /** From now on its writes do nothing. */
  revoke(): void {
    this.#revoked = true;
  }

  #writable(): HeldSession | undefined {
    const { holder, session, state, standing } = this.#held;
    if (this.#revoked || standing === 'lost' || holder.context.signal.aborted) return undefined;
    if (standing === 'released') this.#held = holder.attend(session, state);
    return this.#held;
  }
}
