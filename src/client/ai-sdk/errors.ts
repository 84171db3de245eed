import { fromInfo } from '../../shared/errors.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import { type ChatContext, isOnline } from './options.ts';
import { failedTurnOf, obstacleOf, stuckPromptOf, type Trouble } from './state.ts';
import { wholeMessages } from './view.ts';

/** Chooses a chat's `error`, and tells `onError` of each new one. */
export class Errors {
  readonly #chat: ChatContext;
  /** Of a call, a callback or a reply, which only this chat knows of. */
  failure: Error | undefined;
  #trouble: { readonly found: Trouble; readonly error: Error } | undefined;
  #dismissed: string | undefined;
  #told: Error | undefined;
  #hadRows = false;

  constructor(chat: ChatContext) {
    this.#chat = chat;
  }

  read(idle: boolean): Error | undefined {
    const session = this.#chat.session.getSnapshot();
    if (session.phase === 'loading') this.#hadRows = false;
    if (session.phase === 'live') this.#hadRows ||= session.rows.length > 0;
    const found = idle ? this.#find(session) : undefined;
    if (idle && found?.id !== this.#dismissed) this.#dismissed = undefined;
    if (!found || found.id === this.#dismissed) this.#trouble = undefined;
    else if (found.id !== this.#trouble?.found.id)
      this.#trouble = { found, error: fromInfo(found) };
    return this.failure ?? this.#trouble?.error;
  }

  /** What was stored before this chat was shown is no news, unless a reply is `arriving`. */
  tell(arriving: boolean): void {
    const error = this.failure ?? this.#trouble?.error;
    if (!error || error === this.#told) return;
    this.#told = error;
    const isNews = error === this.failure || !this.#trouble?.found.stored || arriving;
    if (isNews) this.#chat.options().onError?.(error);
  }

  /** The error is the connection's or the history's, and no message has failed. */
  get isObstacle(): boolean {
    return this.#trouble !== undefined && !this.#trouble.found.stored;
  }

  clear(): void {
    this.failure = undefined;
    this.#dismissed = this.#find(this.#chat.session.getSnapshot())?.id;
  }

  /** A prompt that is tried again may keep its id, and a second refusal must show. */
  undismiss(): void {
    this.#dismissed = undefined;
  }

  #find(session: SessionSnapshot): Trouble | undefined {
    return (
      stuckPromptOf(session) ??
      obstacleOf(session, this.#chat.sync.status.getSnapshot()) ??
      this.#missing(session) ??
      failedTurnOf(session)
    );
  }

  /** An id that nobody knows is a new chat. One that is known, and cannot be shown, is not. */
  #missing(session: SessionSnapshot): Trouble | undefined {
    const { sync } = this.#chat;
    const { id, phase, error, hasOlder } = session;
    if (phase === 'gone' && this.#hadRows) {
      return { id: phase, code: 'gone', message: 'This chat has been deleted.' };
    }
    if (phase === 'error' && error) {
      const listed = sync.sessions.getSnapshot().rows.find((row) => row.id === id);
      return listed && !listed.blank ? { id: phase, ...error } : undefined;
    }
    if (!hasOlder || wholeMessages(session).length > 0 || isOnline(sync)) return undefined;
    if (sync.status.getSnapshot().connection === 'connecting') return undefined;
    return { id: 'part', code: 'offline', message: 'Only the end of the last reply is stored.' };
  }
}
