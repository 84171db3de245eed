import type { PendingPrompt, Row } from '../../shared/model.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import type { Transcript } from '../transcript/transcript.ts';
import type { Window } from '../transcript/window.ts';
import type { Engine } from './engine.ts';

/** One tab's hold on a session, with its own window. */
export class OpenSession {
  readonly id: string;
  readonly #engine: Engine;
  readonly #transcript: Transcript;
  readonly #window: Window;
  readonly #release: () => void;

  constructor(engine: Engine, id: string, resumeFrom: string | undefined) {
    const { transcript, release } = engine.residents.hold(id);
    this.id = id;
    this.#engine = engine;
    this.#transcript = transcript;
    this.#window = transcript.openWindow(resumeFrom);
    this.#release = release;
  }

  view(): SessionSnapshot {
    const { list, outbox, unreachable } = this.#engine;
    const transcript = this.#transcript.view(this.#window, unreachable);
    return {
      // First, because V8 is far slower on an object that starts as a copy and then grows.
      pending: withoutEchoed(outbox.prompts.view(this.id), transcript.rows),
      ...list.manager.session(this.id)!,
      ...transcript,
    };
  }

  async loadOlder(signal: AbortSignal): Promise<void> {
    const { connection } = this.#engine;
    const load = (): Promise<void> => this.#transcript.loadOlder(this.#window, signal);
    try {
      await load();
    } catch (error) {
      // Stored rows need no connection, so the first attempt is waited for only now.
      if (connection.state !== 'connecting' || signal.aborted) throw error;
      await connection.required();
      await load();
    }
  }

  repair(): void {
    this.#transcript.repair();
  }

  close(): void {
    this.#transcript.closeWindow(this.#window);
    this.#release();
  }
}

/** The outbox keeps a prompt until it is durable, but it never shows together with its row. */
function withoutEchoed(
  pending: readonly PendingPrompt[],
  rows: readonly Row[],
): readonly PendingPrompt[] {
  if (pending.length === 0) return pending;
  const echoed = new Set<string>();
  for (const { promptId } of rows) if (promptId !== undefined) echoed.add(promptId);
  return pending.some(({ id }) => echoed.has(id))
    ? pending.filter(({ id }) => !echoed.has(id))
    : pending;
}
