import * as v from 'valibot';
import type { Part, PendingRequest } from '../../../shared/model.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Api } from './api.ts';
import { readMessage } from './messages.ts';
import { retryNotice } from './retries.ts';
import { Asked, readPermission, readQuestion } from './requests.ts';

const Statuses = v.record(v.string(), v.unknown());

/** Which sessions run, and what they wait for: read once per connection, then kept by its events. */
export class Activity {
  readonly #running = new Set<string>();
  readonly #requests = new Map<string, { sessionId: string; request: PendingRequest }>();
  readonly #retries = new Map<string, Part>();
  #runningAtStart: ReadonlySet<string> = new Set();

  /** Events that arrive meanwhile must be applied afterwards. */
  async load(api: Api): Promise<void> {
    const [running, permissions, questions] = await Promise.all(
      ['/session/status', '/permission', '/question'].map((path) => api.json(path)),
    );
    const lists = [
      [permissions, readPermission],
      [questions, readQuestion],
    ] as const;
    const statuses = parse(Statuses, running, 'session statuses');
    this.#runningAtStart = new Set(Object.keys(statuses));
    for (const [id, status] of Object.entries(statuses)) {
      this.#running.add(id);
      this.setRetry(id, retryNotice(status));
    }
    await Promise.all(
      lists.map(async ([list, read]) => {
        for (const asked of parse(v.array(v.unknown()), list, 'requests')) {
          if (!v.is(Asked, asked) || !this.#running.has(asked.sessionID)) continue;
          if (!(await isOver(api, asked))) this.open(asked.sessionID, read(asked));
        }
      }),
    );
  }

  ranAtStart(sessionId: string): boolean {
    return this.#runningAtStart.has(sessionId);
  }

  setRunning(sessionId: string, running: boolean): boolean {
    const changed = running !== this.#running.has(sessionId);
    this.#running[running ? 'add' : 'delete'](sessionId);
    return changed;
  }

  /** Says whether there is a notice to show or to take back. */
  setRetry(sessionId: string, notice: Part | undefined): boolean {
    if (!notice) return this.#retries.delete(sessionId);
    this.#retries.set(sessionId, notice);
    return true;
  }

  retryOf(sessionId: string): Part | undefined {
    return this.#retries.get(sessionId);
  }

  open(sessionId: string, request: PendingRequest): void {
    this.#requests.set(request.id, { sessionId, request });
  }

  close(requestId: string): boolean {
    return this.#requests.delete(requestId);
  }

  requests(sessionId: string): PendingRequest[] {
    return [...this.#requests.values()]
      .filter((entry) => entry.sessionId === sessionId)
      .map((entry) => entry.request);
  }

  of(sessionId: string): { running: boolean; needsAnswer: boolean } {
    return {
      running: this.#running.has(sessionId),
      needsAnswer: this.requests(sessionId).length > 0,
    };
  }
}

/** OpenCode goes on listing the requests of a turn that was stopped. */
async function isOver(api: Api, { sessionID, tool }: Asked): Promise<boolean> {
  return !!tool && !readMessage(await api.message(sessionID, tool.messageID))?.open;
}
