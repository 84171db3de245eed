// The session list, and what the sockets have told of each session.

import * as v from 'valibot';
import type { Json } from '../../../shared/model.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { ListEvent, SessionSummary } from '../../connection/contract.ts';
import type { OpenRequests } from './requests.ts';
import type { Rpc } from './rpc.ts';
import { Hints, ListEntry, parentOf, PROJECTIONS, toSummary } from './summary.ts';

const List = v.object({ items: v.array(v.fallback(v.nullable(ListEntry), null)) });
export const Archive = v.object({ archivedSessionIds: v.array(v.string()) });

export interface Known {
  running: boolean;
  updatedAt: number;
  readonly parentId: string | undefined;
}

export class DeepSeekList {
  readonly #rpc: Rpc;
  readonly #requests: OpenRequests;
  readonly #emit: (event: ListEvent) => void;
  readonly #known = new Map<string, Known>();
  /** Events of one socket that overtook the other's news of their session. */
  readonly #early = new Map<string, Map<string, ListEvent>>();
  #archived = new Set<string>();
  #listed = false;
  /** The running states that events have told since the last pull left. */
  #told = new Map<string, boolean>();

  constructor(rpc: Rpc, requests: OpenRequests, emit: (event: ListEvent) => void) {
    this.#rpc = rpc;
    this.#requests = requests;
    this.#emit = emit;
  }

  /** Undefined until a first pull says which sessions there are. */
  get known(): ReadonlyMap<string, Known> | undefined {
    return this.#listed ? this.#known : undefined;
  }

  isRunning(id: string): boolean {
    return this.#known.get(id)?.running ?? false;
  }

  async parentOf(id: string): Promise<string | undefined> {
    if (this.#known.has(id)) return this.#known.get(id)?.parentId;
    const item = (await this.items()).find(({ sessionId }) => sessionId === id);
    return item && parentOf(item);
  }

  async items(): Promise<ListEntry[]> {
    const { items } = parse(List, await this.#rpc.call('session.list'), 'session list');
    return items.filter((item) => item !== null);
  }

  async list(): Promise<SessionSummary[]> {
    const told = (this.#told = new Map<string, boolean>());
    const archivedBefore = this.#archived;
    const [items, archive] = await Promise.all([this.items(), this.#rpc.call('workspace.list')]);
    await this.#rpc.peer.confirm();
    if (this.#archived === archivedBefore) {
      this.#archived = new Set(parse(Archive, archive, 'archive').archivedSessionIds);
    }
    for (const item of items) {
      const { sessionId: id, updatedAt } = item;
      this.#known.set(id, {
        running: told.get(id) ?? item.running,
        updatedAt,
        parentId: parentOf(item),
      });
      this.#early.delete(id);
    }
    this.#listed = true;
    return items.filter((item) => !this.#hidden(item.sessionId)).map((item) => this.summary(item));
  }

  summary(item: ListEntry): SessionSummary {
    return toSummary(item, this.#requests.any(item.sessionId));
  }

  /** The Host says "added" of every session that it loads, new or not, and gives no time. */
  loaded(item: ListEntry): void {
    const id = item.sessionId;
    if (this.#known.has(id)) return;
    const updatedAt = Date.now();
    this.#known.set(id, { running: false, updatedAt, parentId: parentOf(item) });
    const early = this.#early.get(id)?.values() ?? [];
    this.#early.delete(id);
    if (this.#hidden(id)) return;
    this.#emit({ type: 'added', summary: this.summary({ ...item, updatedAt }) });
    for (const event of early) this.#emit(event);
    // It has a past, such as a fork's, and only the list has its title and time.
    if (!item.blank) this.#emit({ type: 'break' });
  }

  running(id: string, running: boolean): void {
    const known = this.#known.get(id);
    if (known) known.running = running;
    this.#told.set(id, running);
    this.#emit({ type: 'status', id, running });
  }

  requestsChanged(id: string): void {
    this.#emit({ type: 'status', id, needsAnswer: this.#requests.any(id) });
  }

  projection(id: string, key: string, value: unknown, seq: number): void {
    const name = PROJECTIONS.get(key);
    if (!name) return;
    this.#tell(id, name, { type: 'projection', id, name, value: value as Json, seq });
    if (name === 'listMetadata' && v.is(Hints, value) && value.lastPromptAt !== null) {
      this.#tell(id, 'status', { type: 'status', id, updatedAt: value.lastPromptAt });
    }
  }

  archive(ids: readonly string[]): void {
    const shown = [...this.#known.keys()].filter((id) => !this.#hidden(id));
    const restored = [...this.#archived].some((id) => !ids.includes(id));
    this.#archived = new Set(ids);
    for (const id of shown) if (this.#hidden(id)) this.#emit({ type: 'removed', id });
    if (restored || !this.#listed) this.#emit({ type: 'break' });
  }

  #tell(id: string, slot: string, event: ListEvent): void {
    this.#emit(event);
    if (this.#known.has(id)) return;
    this.#early.set(id, (this.#early.get(id) ?? new Map()).set(slot, event));
  }

  #hidden(id: string | undefined, depth = 0): boolean {
    if (id === undefined || depth > 100) return false;
    return this.#archived.has(id) || this.#hidden(this.#known.get(id)?.parentId, depth + 1);
  }
}
