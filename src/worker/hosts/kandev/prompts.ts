// Sending, looking up and stopping. Both of Kandev's routes deduplicate, each apart from the other.

import * as v from 'valibot';
import { type Bell, ignore } from '../../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { Prompt } from '../../../shared/model.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Delivery, Route, SessionRef } from '../../connection/contract.ts';
import { backwards, newest } from './history.ts';
import { ask, type Link } from './link.ts';
import { chooseRoute, Queue } from './routes.ts';
import { keyOf, type Message, promptIdsOf, readMessage } from './rows.ts';
import { readSession, type Session } from './sessions.ts';

/** How long an idle session may look as if a turn were about to start. */
const STARTING_MS = 10_000;
const WAIT_MS = 2000;
const DEQUEUE_MS = 500;
const RECENT_ROWS = 6;

const Attempt = v.object({
  task_id: v.string(),
  session_incarnation_id: v.string(),
  /** The prompt's row sorts after this key. */
  after: v.string(),
});

export class Prompts {
  readonly #link: Link;
  readonly #changed: Bell;
  /** By session, the last prompt that we queued, until its row is seen. */
  readonly #queued = new Map<string, string>();
  readonly #startingSince = new Map<string, number>();

  constructor(link: Link, changed: Bell) {
    this.#link = link;
    this.#changed = changed;
  }

  saw(sessionId: string, message: Message): void {
    const queued = this.#queued.get(sessionId);
    if (queued && promptIdsOf(message).includes(queued)) this.#queued.delete(sessionId);
  }

  async route(ref: SessionRef): Promise<Route> {
    // Read in the order in which a prompt moves, so that none slips between two reads.
    const queue = await this.#queue(await readSession(this.#link, ref));
    const { messages } = await newest(this.#link, ref.id, RECENT_ROWS);
    for (const message of messages) this.saw(ref.id, message);
    const dequeuing = this.#queued.has(ref.id);
    const session = await readSession(this.#link, ref);
    const choice = chooseRoute({ session, queue, messages, dequeuing });
    const { session_id: _, ...ids } = idsOf(session);
    // Kandev stamps a prompt after the last one, but perhaps before an agent's row that we see.
    const last = messages.find(({ author_type }) => author_type === 'user') ?? messages.at(-1);
    const data = { ...ids, after: (last && keyOf(last)) ?? '' };
    return { name: this.#limitStarting(ref.id, choice), deduplicates: true, data };
  }

  async send(ref: SessionRef, prompt: Prompt, route: Route): Promise<Delivery> {
    const content = contentOf(prompt);
    if (route.name === 'wait') {
      await this.#changed.next(AbortSignal.timeout(WAIT_MS)).catch(ignore);
      throw new ThroughlineError('busy', 'The agent is not ready for another prompt.');
    }
    const { task_id, session_incarnation_id } = parse(Attempt, route.data, 'route');
    const payload = { ...prompt.options, task_id, session_id: ref.id, content };
    try {
      if (route.name === 'direct') {
        await this.#link.call('message.add', { ...payload, client_message_id: prompt.id });
        return 'stored';
      }
      this.#queued.set(ref.id, prompt.id);
      const admission = { session_incarnation_id, client_queue_id: prompt.id };
      await this.#link.call('message.queue.add', { ...payload, ...admission });
      // If the turn ended meanwhile, the prompt's row can come before this reply.
      return this.#queued.has(ref.id) ? 'queued' : 'stored';
    } catch (error) {
      if (hasCode(error, 'rejected', 'busy')) this.#queued.delete(ref.id);
      throw await this.#explain(ref, error as Error);
    }
  }

  async lookup(ref: SessionRef, prompt: Prompt, route: Route): Promise<Delivery | undefined> {
    if (route.name === 'wait') return undefined;
    const { after } = parse(Attempt, route.data, 'route');
    const find = async (): Promise<Delivery | undefined> => {
      if (route.name === 'queue' && (await this.#isQueued(ref, prompt.id))) return 'queued';
      return (await this.#isStored(ref.id, prompt.id, after)) ? 'stored' : undefined;
    };
    const found = await find();
    if (found || route.name === 'direct') return found;
    // Between leaving the queue and getting its row, a prompt is in neither place.
    await new Promise((resolve) => setTimeout(resolve, DEQUEUE_MS));
    return find();
  }

  async stop(ref: SessionRef): Promise<void> {
    const session = await readSession(this.#link, ref);
    // Kandev would record a cancelled turn even in an idle session.
    const idle = session.state === 'WAITING_FOR_INPUT' && !session.pending_action;
    if (idle && (await this.route(ref)).name === 'direct') return;
    const { auto_run: wasRunning } = await this.#queue(session);
    await this.#link.call('agent.cancel', { session_id: ref.id });
    // Cancelling pauses a queue that holds prompts, and only Kandev's own page could resume it.
    if (wasRunning && !(await this.#queue(session)).auto_run) await this.#runQueue(session);
  }

  #limitStarting(sessionId: string, choice: ReturnType<typeof chooseRoute>): string {
    const since = this.#startingSince.get(sessionId) ?? performance.now();
    this.#startingSince.delete(sessionId);
    if (choice !== 'starting') return choice;
    if (performance.now() - since < STARTING_MS) {
      this.#startingSince.set(sessionId, since);
      return 'wait';
    }
    this.#queued.delete(sessionId);
    return 'direct';
  }

  #queue(session: Session): Promise<Queue> {
    return ask(this.#link, 'message.queue.get', idsOf(session), Queue);
  }

  async #runQueue(session: Session): Promise<void> {
    await this.#link.call('message.queue.auto_run.set', { ...idsOf(session), enabled: true });
  }

  async #isQueued(ref: SessionRef, promptId: string): Promise<boolean> {
    const session = await readSession(this.#link, ref);
    const { entries } = await this.#queue(session);
    return entries.some((entry) => promptIdsOf(readMessage(entry)).includes(promptId));
  }

  async #isStored(sessionId: string, promptId: string, after: string): Promise<boolean> {
    for await (const message of backwards(this.#link, sessionId)) {
      this.saw(sessionId, message);
      if (promptIdsOf(message).includes(promptId)) return true;
      if ((keyOf(message) ?? after) < after) break;
    }
    return false;
  }

  async #explain(ref: SessionRef, error: Error): Promise<Error> {
    if (!hasCode(error, 'rejected', 'host-error')) return error;
    if (/currently processing/i.test(error.message)) {
      return new ThroughlineError('busy', error.message);
    }
    // A send to a deleted session fails as an internal error.
    const failure = await readSession(this.#link, ref).then(ignore, (cause: Error) => cause);
    return failure && hasCode(failure, 'gone') ? failure : error;
  }
}

function idsOf({ id, task_id, queue_incarnation_id }: Session) {
  return { task_id, session_id: id, session_incarnation_id: queue_incarnation_id };
}

function contentOf({ parts }: Prompt): string {
  const texts = parts.map((part) => {
    if (part.type === 'text') return part.text;
    throw new ThroughlineError('rejected', `Kandev takes no prompt part of type ${part.type}.`);
  });
  return texts.join('\n\n');
}
