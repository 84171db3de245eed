import { randomUUID } from 'node:crypto';
import { ThroughlineError } from '../../src/shared/errors.ts';
import { LIMITS } from '../../src/shared/limits.ts';
import type { CreateOptions, Json, JsonObject } from '../../src/shared/model.ts';
import type {
  HostHits,
  KnownState,
  SearchRequest,
  SessionSummary,
} from '../../src/worker/connection/contract.ts';
import type { SqlTransaction } from '../stores/store.ts';
import type { Answered, Runner } from './agent.ts';
import type { NodeContext } from './context.ts';
import type { Broadcaster } from './broadcaster.ts';
import { hideSession, sweepSession } from './data/erase.ts';
import { searchRows } from './data/search.ts';
import { weight } from './edits.ts';
import type { Hints } from './hints.ts';
import { commitLocked, revised } from './records/commit.ts';
import { addBlock, type Block } from './records/files.ts';
import { isHeldElsewhere } from './records/leases.ts';
import {
  acceptPrompt,
  checkKnown,
  checkPrompt,
  deliveryOf,
  isUploaded,
  requestStop,
  withdrawPrompt,
  type HostPrompt,
} from './records/prompts.ts';
import { answerRequest } from './records/requests.ts';
import { readRow } from './records/rows.ts';
import {
  agentStateOf,
  createSession,
  findSession,
  fromStored,
  gone,
  listSessions,
  lockSession,
  markRead,
  readSummaries,
  renameSession,
  type StoredSession,
} from './records/sessions.ts';
import type { Scheduler } from './turns/scheduler.ts';

type InSession<T> = (tx: SqlTransaction, session: StoredSession) => Promise<T>;

/** What a user can do, over a socket or through the server's own code. Arguments are valid. */
export class Actions {
  readonly #context: NodeContext;
  readonly #broadcaster: Broadcaster;
  readonly #hints: Hints;
  readonly #scheduler: Scheduler;

  constructor(context: NodeContext, broadcaster: Broadcaster, hints: Hints, scheduler: Scheduler) {
    this.#context = context;
    this.#broadcaster = broadcaster;
    this.#hints = hints;
    this.#scheduler = scheduler;
  }

  list(user: string): Promise<SessionSummary[]> {
    return this.#context.users.read(user, (tx) => listSessions(tx, user));
  }

  read<T>(user: string, id: string, work: InSession<T>): Promise<T> {
    return this.#context.users.read(user, async (tx) => work(tx, await findSession(tx, user, id)));
  }

  search(user: string, request: SearchRequest, signal: AbortSignal): Promise<HostHits> {
    return searchRows(this.#context, user, request, signal);
  }

  async create(user: string, request: CreateOptions & { id?: string }): Promise<SessionSummary> {
    const { users, limits } = this.#context;
    const id = request.id ?? randomUUID();
    const [created] = await users.write(user, async (tx) => {
      const { num } = await createSession(tx, user, { ...request, id }, limits);
      return readSummaries(tx, [num]);
    });
    if (!created?.summary) throw gone(id);
    this.#broadcaster.summaryChanged(created);
    await this.#broadcaster.caughtUp();
    return created.summary;
  }

  async delete(user: string, id: string, known?: KnownState): Promise<void> {
    const session = await this.#change(
      user,
      id,
      async (tx, locked) => {
        if (known) await checkKnown(tx, locked.num, known);
        await hideSession(tx, locked);
      },
      // Also done when the commit is in doubt, since nothing else would tell the running turn.
      (changed) => this.#announce(changed),
    );
    await this.erased(user, [session]);
    await sweepSession(this.#context, session);
  }

  /** Ends the turns of sessions that have been deleted, and tells their followers, on every node. */
  async erased(user: string, sessions: readonly StoredSession[]): Promise<void> {
    for (const session of sessions) {
      this.#broadcaster.transcriptChanged(session);
      this.#broadcaster.summaryChanged(session);
      this.#hints.tell(['deleted', session.num]);
      this.#scheduler.forget(session.num, agentStateOf(session).memory);
    }
    this.#scheduler.sweep(user);
    await this.#broadcaster.caughtUp();
  }

  async rename(user: string, id: string, given: string, operation?: string): Promise<void> {
    const title = given.trim();
    if (!title) throw new ThroughlineError('rejected', 'The title is empty.');
    await this.#change(
      user,
      id,
      (tx, session) => renameSession(tx, session, title, operation),
      (session) => this.#broadcaster.summaryChanged(session),
    );
    await this.#broadcaster.caughtUp();
  }

  async markRead(user: string, id: string, upTo: number): Promise<void> {
    const moved = await this.#context.users.write(user, (tx) => markRead(tx, user, id, upTo));
    if (moved) this.#broadcaster.summaryChanged(moved);
    await this.#broadcaster.caughtUp();
  }

  async upload(user: string, id: string, block: Block): Promise<number> {
    const { runner, limits } = this.#context;
    if (!runner.takesFiles) throw new ThroughlineError('rejected', 'This agent takes no files.');
    return this.#write(user, id, (tx, session) => addBlock(tx, session, block, limits.fileBytes));
  }

  async withdraw(user: string, id: string, prompt: string): Promise<boolean> {
    const [withdrawn, session] = await this.#write(user, id, async (tx, locked) => {
      return [await withdrawPrompt(tx, locked.num, prompt), locked] as const;
    });
    // The session may be saying that this prompt waits for a place.
    if (withdrawn && !session.running) await this.#scheduler.run(session);
    return withdrawn;
  }

  /** If the session is idle, the prompt has its row by the time this resolves. */
  async send(
    user: string,
    id: string,
    prompt: HostPrompt,
    from?: string,
  ): Promise<'queued' | 'stored'> {
    const { runner, limits } = this.#context;
    checkAgentTakes(runner, prompt);
    const digest = checkPrompt(prompt, limits);
    let endedWait = false;
    const session = await this.#change(
      user,
      id,
      async (tx, locked) => {
        // A repeat is taken even if its sender has been deleted since.
        if (from !== undefined && (await deliveryOf(tx, locked.num, prompt.id))) return;
        const sender = from === undefined ? undefined : senderOf(await findSession(tx, user, from));
        endedWait = await acceptPrompt(tx, locked, { ...prompt, sender, digest }, limits);
      },
      (changed) => endedWait && this.#broadcaster.transcriptChanged(changed),
    );
    await this.#scheduler.run(session);
    // The prompt is safe, so a failure to say how far it has got must not read as a failure to take it.
    const delivery = await this.lookup(user, id, prompt.id).catch(() => undefined);
    if (delivery !== 'stored') {
      this.#scheduler.alert(session);
      this.#broadcaster.summaryChanged(session);
    }
    return delivery ?? 'queued';
  }

  async lookup(user: string, id: string, prompt: string): Promise<'queued' | 'stored' | undefined> {
    const [delivery, num] = await this.read(user, id, async (tx, session) => {
      return [await deliveryOf(tx, session.num, prompt), session.num] as const;
    });
    // A follower must have the prompt's row before it hears that the prompt is stored.
    if (delivery === 'stored') await this.#broadcaster.refresh(num);
    return delivery;
  }

  async stop(user: string, id: string, seen: string | undefined): Promise<void> {
    let endedWait = false;
    const session = await this.#change(
      user,
      id,
      async (tx, { num }) => void (endedWait = await requestStop(tx, num, seen)),
      (changed) => (endedWait ? this.#announce(changed) : this.#scheduler.alert(changed)),
    );
    if (endedWait) await this.#scheduler.run(session);
  }

  async answer(user: string, id: string, request: string, answer: JsonObject): Promise<void> {
    let changed: StoredSession | undefined;
    try {
      const stored = await this.#write(user, id, async (tx, session) => {
        const answered = await answerRequest(tx, session.num, request, answer);
        if (answered) await this.#writeAnswer(tx, session, answered);
        changed = session;
        return answered && session;
      });
      // Before anyone is told, so that the turn is not seen to be over between waiting and running.
      if (stored) await this.#scheduler.run(stored);
    } finally {
      if (changed) this.#announce(changed);
    }
    await this.#broadcaster.caughtUp();
  }

  async call(
    user: string,
    id: string,
    name: string,
    params: JsonObject,
  ): Promise<Json | undefined> {
    const { runner, node } = this.#context;
    const stored = await this.read(user, id, async (tx, session) => {
      if (!(await isHeldElsewhere(tx, session, node))) return session;
      throw new ThroughlineError('busy', 'Another server is running this turn. Try when it ends.');
    });
    if (!runner.call) throw new ThroughlineError('unsupported', `There is no method ${name}.`);
    const held = this.#scheduler.attend(stored, agentStateOf(stored));
    void held.advance();
    return runner.call(held.agentSession, name, params);
  }

  async #writeAnswer(
    tx: SqlTransaction,
    session: StoredSession,
    answered: Answered,
  ): Promise<void> {
    const row = await readRow(tx, session.num, answered.rowId);
    const content = row && this.#context.runner.withAnswer?.(row, answered);
    if (!row || !content) return;
    if (weight(content) > LIMITS.rowChars) {
      throw new ThroughlineError('limit', `A row holds at most ${LIMITS.rowChars} characters.`);
    }
    const { parts, data } = content;
    await commitLocked(tx, session, { rows: [revised(row, { parts, data })] });
  }

  /** Tells a session's followers, its user's lists and the node that holds it to look again. */
  #announce(session: StoredSession): void {
    this.#broadcaster.transcriptChanged(session);
    this.#broadcaster.summaryChanged(session);
    this.#scheduler.alert(session);
  }

  #write<T>(user: string, id: string, work: InSession<T>): Promise<T> {
    return this.#context.users.write(user, async (tx) => work(tx, await lockSession(tx, user, id)));
  }

  /** `announce` is called also if the commit is in doubt, since it may have happened. */
  async #change(
    user: string,
    id: string,
    work: InSession<void>,
    announce?: (session: StoredSession) => void,
  ): Promise<StoredSession> {
    let changed: StoredSession | undefined;
    try {
      return await this.#write(user, id, async (tx, session) => {
        await work(tx, session);
        return (changed = session);
      });
    } finally {
      if (changed) announce?.(changed);
    }
  }
}

function checkAgentTakes(runner: Runner, { parts, data, replaces }: HostPrompt): void {
  if (replaces && !runner.replaces) {
    throw new ThroughlineError('rejected', 'This agent cannot forget, so nothing was replaced.');
  }
  const isMessage = data || parts.some((part) => part.type !== 'text' && !isUploaded(part));
  if (isMessage && !runner.takesMessages) {
    throw new ThroughlineError('invalid', 'This agent takes only text and files.');
  }
  const goesOn = runner.takesMessages && (isMessage || parts.length === 0);
  if (!goesOn && parts.every((part) => part.type === 'text' && !part.text.trim())) {
    throw new ThroughlineError('rejected', 'The prompt is empty.');
  }
}

function senderOf({ id, title }: StoredSession): HostPrompt['sender'] {
  return { sessionId: id, name: fromStored<string>(title) ?? 'Another session' };
}
