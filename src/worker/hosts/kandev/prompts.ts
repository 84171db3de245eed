// Sending, looking up and stopping. Both of Kandev's routes deduplicate, each apart from the other.

import * as v from 'valibot';
import { type Bell, ignore } from '../../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { Prompt } from '../../../shared/model.ts';
import { isAttached } from '../../../shared/prompts.ts';
import { parse } from '../../../shared/wire/http.ts';
import { Recent } from '../../../shared/wire/recent.ts';
import type { Delivery, Route, SessionRef } from '../../connection/contract.ts';
import { toAttachment } from './attachments.ts';
import { backwards, newest } from './history.ts';
import type { KandevApi } from './api.ts';
import { type KandevQueue, readQueue, removeFromQueue, runQueue, wakeQueue } from './queue.ts';
import type { RequestRows } from './requests.ts';
import { chooseRoute } from './routes.ts';
import { keyOf, type KandevMessage, promptIdsOf, readMessage } from './rows.ts';
import { type KandevSession, readSession } from './sessions.ts';

/** How long an idle session may look as if a turn were about to start. */
const STARTING_MS = 10_000;
/** How long one call waits for a safe route. The engine then asks again. */
const ROUTE_MS = 30_000;
/** How long a prompt may take from the queue to its row, apart from an agent's start. */
const DEQUEUE_MS = 2000;
const POLL_MS = 1000;
const RECENT_ROWS = 6;
const RECENT_SESSIONS = 100;

const Attempt = v.object({
  task_id: v.string(),
  session_incarnation_id: v.string(),
  /** The prompt's row sorts after this key. */
  after: v.string(),
});

interface Survey {
  readonly choice: ReturnType<typeof chooseRoute>;
  readonly session: KandevSession;
  readonly queue: KandevQueue;
  readonly after: string;
}

export class KandevPrompts {
  readonly #link: KandevApi;
  readonly #requests: RequestRows;
  readonly #changed: Bell;
  /** By session, the last prompt that we queued, until its row is seen. */
  readonly #queued = new Map<string, string>();
  /** The last read of each session. A queue is asked for by ids that only such a read gives. */
  readonly #reads = new Recent<KandevSession>(RECENT_SESSIONS);

  constructor(link: KandevApi, requests: RequestRows, changed: Bell) {
    this.#requests = requests;
    this.#link = link;
    this.#changed = changed;
  }

  saw(sessionId: string, message: KandevMessage): void {
    const queued = this.#queued.get(sessionId);
    if (queued && promptIdsOf(message).includes(queued)) this.#queued.delete(sessionId);
  }

  async read(ref: SessionRef): Promise<KandevSession> {
    const session = await readSession(this.#link, ref);
    this.#reads.set(ref.id, session);
    return session;
  }

  async route(ref: SessionRef): Promise<Route> {
    const began = performance.now();
    for (let settledAt = began; ; await this.#pause()) {
      const { choice, session, queue, after } = await this.#survey(ref);
      const now = performance.now();
      if (choice === 'starting') await wakeQueue(this.#link, session, queue);
      else settledAt = now;
      const stalled = now - settledAt > STARTING_MS;
      if (stalled) this.#queued.delete(ref.id);
      if (stalled || choice === 'direct' || choice === 'queue') {
        const { task_id, queue_incarnation_id: session_incarnation_id } = session;
        const data = { task_id, session_incarnation_id, after };
        return { name: stalled ? 'direct' : choice, deduplicates: true, data };
      }
      if (now - began > ROUTE_MS) {
        throw new ThroughlineError('busy', 'The agent is not ready for another prompt.');
      }
    }
  }

  async send(ref: SessionRef, prompt: Prompt, route: Route): Promise<Delivery> {
    const { task_id, session_incarnation_id } = parse(Attempt, route.data, 'route');
    const payload = { ...prompt.options, task_id, session_id: ref.id, ...contentOf(prompt) };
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

  async lookup(ref: SessionRef, { id }: Prompt, route: Route): Promise<Delivery | undefined> {
    const { after } = parse(Attempt, route.data, 'route');
    if (route.name === 'direct') {
      return (await this.#isStored(ref.id, id, after)) ? 'stored' : undefined;
    }
    // Between leaving the queue and getting its row, a prompt is in neither place.
    for (let since = performance.now(); ; await this.#pause()) {
      const session = await readSession(this.#link, ref);
      const queue = await readQueue(this.#link, session);
      if (queue.entries.some((entry) => promptIdsOf(readMessage(entry)).includes(id))) {
        this.#queued.set(ref.id, id);
        await wakeQueue(this.#link, session, queue);
        return 'queued';
      }
      if (await this.#isStored(ref.id, id, after)) return 'stored';
      if (session.state === 'STARTING') since = performance.now();
      if (performance.now() - since > DEQUEUE_MS) return undefined;
    }
  }

  async withdraw(ref: SessionRef, { id }: Prompt): Promise<boolean> {
    const session = await readSession(this.#link, ref);
    const entries = (await readQueue(this.#link, session)).entries.map(readMessage);
    // Removing an entry that Kandev has merged would take another prompt with it.
    const entry = entries.find((each) => promptIdsOf(each).every((other) => other === id));
    if (!entry || !(await removeFromQueue(this.#link, session, entry.id))) return false;
    if (this.#queued.get(ref.id) === id) this.#queued.delete(ref.id);
    return true;
  }

  async stop(ref: SessionRef, seen?: string): Promise<void> {
    const { choice, session, queue } = await this.#survey(ref);
    // Kandev would record a cancelled turn even in an idle session.
    if (choice === 'direct' && !session.pending_action) return;
    // Kandev's cancel names no turn, so one that begins between these two calls is hit.
    if (seen !== undefined && (await this.#turnBeganAfter(ref.id, seen))) return;
    await Promise.all([
      this.#link.call('agent.cancel', { session_id: ref.id }),
      // Cancelling leaves permission requests open, and the agent waiting for them.
      this.#requests.withdraw(session, 'permission'),
    ]);
    // An agent that still ran would take a dismissed question as leave to go on.
    await this.#requests.withdraw(session, 'question');
    // It also pauses a queue that holds prompts, which only Kandev's own page could resume.
    const paused = queue.auto_run && !(await readQueue(this.#link, session)).auto_run;
    if (paused) await runQueue(this.#link, session);
  }

  /** Reads the queue before the places that a prompt moves on to, so that none slips between. */
  async #survey(ref: SessionRef): Promise<Survey> {
    const queueOf = async (named: KandevSession) => ({
      named,
      queue: await readQueue(this.#link, named),
    });
    const earlier = this.#reads.get(ref.id);
    // Kandev refuses ids that are out of date, and a real fault comes again with new ones.
    const { named, queue } =
      (earlier && (await queueOf(earlier).catch(ignore))) ?? (await queueOf(await this.read(ref)));
    // A row that comes live from now on may be newer than both answers, so it does not count.
    const queued = this.#queued.get(ref.id);
    const [{ messages }, session] = await Promise.all([
      newest(this.#link, ref.id, RECENT_ROWS),
      this.read(ref),
    ]);
    if (session.queue_incarnation_id !== named.queue_incarnation_id) return this.#survey(ref);
    for (const message of messages) this.saw(ref.id, message);
    const dequeuing = queued !== undefined && !messages.flatMap(promptIdsOf).includes(queued);
    const choice = chooseRoute({ session, queue, messages, dequeuing });
    const oldest = messages.at(-1);
    return { choice, session, queue, after: (oldest && keyOf(oldest)) ?? '' };
  }

  /**
   * Waits until a session changes state, or for `POLL_MS`, since Kandev does not broadcast changes
   * to its queue. The rejection that is ignored is that timeout.
   */
  #pause(): Promise<void> {
    return this.#changed.next(AbortSignal.timeout(POLL_MS)).catch(ignore);
  }

  async #turnBeganAfter(sessionId: string, seen: string): Promise<boolean> {
    // A prompt that joined the turn under way has that turn's id.
    let turn: string | undefined;
    let prompted = false;
    for await (const message of backwards(this.#link, sessionId)) {
      turn ||= message.turn_id;
      const isPrompt = message.author_type === 'user';
      if ((keyOf(message) ?? '') > seen) prompted ||= isPrompt;
      else if (!prompted || message.turn_id !== turn) break;
      else if (isPrompt) return false;
    }
    return prompted;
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

function contentOf({ parts }: Prompt): object {
  const texts: string[] = [];
  const attachments: object[] = [];
  for (const part of parts) {
    if (part.type === 'text') texts.push(part.text);
    else if (isAttached(part)) attachments.push(toAttachment(part));
    else
      throw new ThroughlineError('rejected', `Kandev takes no prompt part of type ${part.type}.`);
  }
  return { content: texts.join('\n\n'), ...(attachments.length > 0 && { attachments }) };
}
