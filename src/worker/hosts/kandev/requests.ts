// What a session waits for. Kandev keeps no list of that: requests are rows of the last turn.

import { hasCode } from '../../../shared/errors.ts';
import type { Answer } from '../../../shared/model.ts';
import type { ToolCalls } from './calls.ts';
import { backwards } from './history.ts';
import { type KandevApi, notPending } from './api.ts';
import { answerPermission, type WaitingPermission, permissionOf } from './permissions.ts';
import { answerQuestions, type Questions, questionsIn } from './questions.ts';
import type { KandevMessage } from './rows.ts';
import type { KandevSession } from './sessions.ts';

export type KandevRequest = WaitingPermission | Questions;

export function isRequest({ type }: KandevMessage): boolean {
  return type === 'permission_request' || type === 'clarification_request';
}

export function waitingAmong(
  messages: readonly KandevMessage[],
  calls: ToolCalls,
): KandevRequest[] {
  const ofType = (wanted: string) => messages.filter(({ type }) => type === wanted);
  return [
    ...ofType('permission_request').flatMap((m) => permissionOf(m, calls.patchesFor(m)) ?? []),
    ...questionsIn(ofType('clarification_request')),
  ];
}

export class RequestRows {
  readonly #link: KandevApi;
  readonly #calls: ToolCalls;

  constructor(link: KandevApi, calls: ToolCalls) {
    this.#link = link;
    this.#calls = calls;
  }

  /** The row of an abandoned request stays unanswered for good, so only the last turn counts. */
  async rowsOf(session: KandevSession): Promise<KandevMessage[]> {
    if (!session.pending_action) return [];
    const rows: KandevMessage[] = [];
    let turn: string | undefined;
    for await (const message of backwards(this.#link, session.id)) {
      turn ||= message.turn_id;
      if (message.turn_id && message.turn_id !== turn) break;
      this.#calls.note(message);
      if (isRequest(message)) rows.unshift(message);
    }
    return rows;
  }

  async answer(session: KandevSession, requestId: string, answer: Answer): Promise<void> {
    const found = (await this.#waitingIn(session)).find(({ request }) => request.id === requestId);
    if (!found) throw notPending();
    await this.#reply(session, found, answer);
  }

  async withdraw(session: KandevSession, type: KandevRequest['request']['type']): Promise<void> {
    for (const waiting of await this.#waitingIn(session)) {
      if (waiting.request.type !== type) continue;
      await this.#reply(session, waiting).catch((error: unknown) => {
        if (!hasCode(error, 'not-pending')) throw error;
      });
    }
  }

  async #waitingIn(session: KandevSession): Promise<KandevRequest[]> {
    return waitingAmong(await this.rowsOf(session), this.#calls);
  }

  #reply(session: KandevSession, waiting: KandevRequest, answer?: Answer): Promise<void> {
    return 'asked' in waiting
      ? answerQuestions(this.#link, waiting, answer)
      : answerPermission(this.#link, session, waiting, answer);
  }
}
