import { randomUUID } from 'node:crypto';
import { ThroughlineError } from '../../src/shared/errors.ts';
import type { CreateOptions, Json, JsonObject } from '../../src/shared/model.ts';
import type { SessionSummary } from '../../src/worker/connection/contract.ts';
import type { SqlTransaction } from '../stores/store.ts';
import type { NodeContext } from './context.ts';
import type { Broadcaster } from './broadcaster.ts';
import type { Hints } from './hints.ts';
import { addBlock, type Block } from './records/files.ts';
import { isHeldElsewhere } from './records/leases.ts';
import {
  acceptPrompt,
  deliveryOf,
  requestStop,
  withdrawPrompt,
  type HostPrompt,
} from './records/prompts.ts';
import { answerRequest } from './records/requests.ts';
import {
  agentStateOf,
  createSession,
  deleteSession,
  findSession,
  fromStored,
  gone,
  listSessions,
  lockSession,
  readSummaries,
  renameSession,
  type StoredSession,
} from './records/sessions.ts';
import { AgentSession } from './turns/agent-session.ts';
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
    return this.#context.db.read((tx) => listSessions(tx, user));
  }

  read<T>(user: string, id: string, work: InSession<T>): Promise<T> {
    return this.#context.db.read(async (tx) => work(tx, await findSession(tx, user, id)));
  }

  async create(user: string, request: CreateOptions & { id?: string }): Promise<SessionSummary> {
    const { db, limits } = this.#context;
    const id = request.id ?? randomUUID();
    const [created] = await db.write(async (tx) => {
      const { num } = await createSession(tx, user, { ...request, id }, limits.sessions);
      return readSummaries(tx, [num]);
    });
    if (!created?.summary) throw gone(id);
    this.#broadcaster.summaryChanged(created);
    await this.#broadcaster.caughtUp();
    return created.summary;
  }

  async delete(user: string, id: string): Promise<void> {
    const { num } = await this.#change(user, id, deleteSession, (session) => {
      this.#broadcaster.transcriptChanged(session);
      this.#broadcaster.summaryChanged(session);
      // Also done when the commit is in doubt, since nothing else would tell the running turn.
      this.#scheduler.alert(session);
    });
    this.#hints.tell(['deleted', num]);
    this.#scheduler.hear(['deleted', num]);
    this.#scheduler.sweep(user);
    await this.#broadcaster.caughtUp();
  }

  async rename(user: string, id: string, given: string): Promise<void> {
    const title = given.trim();
    if (!title) throw new ThroughlineError('rejected', 'The title is empty.');
    await this.#change(
      user,
      id,
      (tx, { num }) => renameSession(tx, num, title),
      (session) => this.#broadcaster.summaryChanged(session),
    );
    await this.#broadcaster.caughtUp();
  }

  async upload(user: string, id: string, block: Block): Promise<number> {
    const { runner, limits } = this.#context;
    if (!runner.takesFiles) throw new ThroughlineError('rejected', 'This agent takes no files.');
    return this.#write(user, id, (tx, session) => addBlock(tx, session, block, limits.fileBytes));
  }

  withdraw(user: string, id: string, prompt: string): Promise<boolean> {
    return this.#write(user, id, (tx, { num }) => withdrawPrompt(tx, num, prompt));
  }

  /** If the session is idle, the prompt has its row by the time this resolves. */
  async send(
    user: string,
    id: string,
    prompt: HostPrompt,
    from?: string,
  ): Promise<'queued' | 'stored'> {
    const { runner, limits } = this.#context;
    if (prompt.replaces && !runner.replaces) {
      throw new ThroughlineError('rejected', 'This agent cannot forget, so nothing was replaced.');
    }
    const session = await this.#change(user, id, async (tx, locked) => {
      // A repeat is taken even if its sender has been deleted since.
      if (from !== undefined && (await deliveryOf(tx, locked.num, prompt.id))) return;
      const sender = from === undefined ? undefined : senderOf(await findSession(tx, user, from));
      await acceptPrompt(tx, locked, { ...prompt, sender }, limits.pendingPrompts);
    });
    await this.#scheduler.attend(session).wake();
    // The prompt is safe, so a failure to say how far it has got must not read as a failure to take it.
    const delivery = await this.lookup(user, id, prompt.id).catch(() => undefined);
    if (delivery !== 'stored') this.#scheduler.alert(session);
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
    await this.#change(
      user,
      id,
      (tx, { num }) => requestStop(tx, num, seen),
      (session) => this.#scheduler.alert(session),
    );
  }

  async answer(user: string, id: string, request: string, answer: JsonObject): Promise<void> {
    await this.#change(
      user,
      id,
      (tx, { num }) => answerRequest(tx, num, request, answer),
      (session) => {
        this.#broadcaster.transcriptChanged(session);
        this.#broadcaster.summaryChanged(session);
        this.#scheduler.alert(session);
      },
    );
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
    void held.wake();
    // An agent writes through the newest `AgentSession` that it was given. So during a turn it gets
    // the turn's own, or the turn would not know what it wrote.
    return runner.call(held.turn?.agent ?? new AgentSession(held), name, params);
  }

  #write<T>(user: string, id: string, work: InSession<T>): Promise<T> {
    return this.#context.db.write(async (tx) => work(tx, await lockSession(tx, user, id)));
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

function senderOf({ id, title }: StoredSession): HostPrompt['sender'] {
  return { sessionId: id, name: fromStored<string>(title) ?? 'Another session' };
}
