import * as v from 'valibot';
import { onAbort } from '../../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { Json, Prompt } from '../../../shared/model.ts';
import { encodeFiles } from '../../../shared/wire/files.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { HostConnection, Route, SessionRef } from '../../connection/contract.ts';
import { toContent } from './content.ts';
import { createSession } from './create.ts';
import { queueItemOf } from './fate.ts';
import type { FrameSorter } from './frame-sorter.ts';
import { LogReader } from './log-reader.ts';
import { readImage } from './images.ts';
import { readLog } from './log.ts';
import { refusedWith, type Rpc } from './rpc.ts';

const Address = v.object({ parentSessionId: v.string() });
const Catalog = v.object({
  entries: v.array(v.object({ id: v.string(), mode: v.optional(v.string()) })),
});

const REPEATS =
  'Prompts wait, because the proxy in front of DeepSeek Harness could run one twice. Serve it with ' +
  '`throughline --deepseek URL`, or have your proxy forward a repeated Idempotency-Key only once.';

/** What was learned while connecting. */
export interface Handshake {
  readonly identity: string;
  readonly cwd: string;
  readonly forwardsOnce: boolean;
  readonly takesFiles: boolean;
}

export function connection(rpc: Rpc, feed: FrameSorter, handshake: Handshake): HostConnection {
  const { identity, cwd, forwardsOnce, takesFiles } = handshake;
  const { followers, requests, directory, liveness } = feed;

  function following({ id }: SessionRef): LogReader {
    const follower = followers.get(id);
    if (!follower) throw new ThroughlineError('invalid', 'The session is not being followed.');
    return follower;
  }

  /** Undefined for a session that is not a subagent's. Only the parent's catalog has the mode. */
  async function childAddress({ id, address }: SessionRef) {
    const parentSessionId = v.is(Address, address)
      ? address.parentSessionId
      : await directory.parentOf(id);
    if (!parentSessionId) return undefined;
    const catalog = await rpc.call('subagent.list', { parentSessionId });
    const mode = parse(Catalog, catalog, 'subagent list').entries.find((e) => e.id === id)?.mode;
    return { parentSessionId, childSessionId: id, mode };
  }

  async function submit(session: SessionRef, prompt: Prompt, content: object[]): Promise<void> {
    const mode = prompt.options?.mode ?? 'queue';
    try {
      await rpc.call('session.prompt', { sessionId: session.id, mode, content }, prompt.id);
    } catch (error) {
      // The Host answers `agent-busy` for a subagent's session, which is reached through its
      // parent.
      const child = refusedWith(error, 'agent-busy') && (await childAddress(session));
      if (!child) throw error;
      if (child.mode !== 'continuable') {
        throw new ThroughlineError('rejected', 'This subagent has one task, and takes no prompts.');
      }
      await rpc.call('subagent.prompt', { ...child, content }, prompt.id);
    }
  }

  /** A row's key starts with its sequence number. */
  async function turnBeganAfter(sessionId: string, seen: string): Promise<boolean> {
    const from = parseInt(seen, 10) || 0;
    const { events } = await readLog(rpc, sessionId, { from });
    return events.some(({ type, seq }) => type === 'turn/start' && seq > from);
  }

  return {
    identity,
    takesFiles,
    identify: () => rpc.peer.current(),

    async probe() {
      for (const { sessionId, running, projections } of await liveness.probe()) {
        // No later event will reveal the loss of an idle session's last frame.
        const follower = followers.get(sessionId);
        if (follower && !running && (projections?.asOfSeq ?? -1) >= follower.next) {
          follower.catchUp();
        }
      }
    },

    list: () => directory.list(),

    async create(request) {
      await rpc.peer.confirm();
      const item = await createSession(rpc, request, cwd);
      return directory.summary({ ...item, running: directory.isRunning(item.sessionId) });
    },

    async follow({ id, address }, listener, signal) {
      const follower = new LogReader(rpc, id, listener);
      const unfollow = () => {
        follower.stop();
        if (followers.get(id) === follower) followers.delete(id);
      };
      followers.set(id, follower);
      onAbort(signal, unfollow);
      const projections = await follower.start(address !== undefined).catch((error) => {
        unfollow();
        throw error;
      });
      // For a session that is not loaded, the list has only what the Host last cached.
      for (const [key, value] of Object.entries(projections?.values ?? {})) {
        directory.projection(id, key, value, projections!.asOfSeq);
      }
    },

    page: async (session, request) => following(session).page(request),

    route({ id }) {
      if (!forwardsOnce) throw new ThroughlineError('busy', REPEATS);
      return { name: 'prompt', deduplicates: false, data: { from: followers.get(id)?.next ?? 0 } };
    },

    async send(session, prompt, route, files) {
      const { deliveries } = following(session);
      const content = toContent(prompt, await encodeFiles(prompt, files));
      await rpc.peer.confirmBeforeSend();
      const waits = directory.isRunning(session.id);
      // The prompt's events may overtake the reply.
      deliveries.watch(prompt.id, startOf(route));
      liveness.expectFrames();
      await submit(session, prompt, content).catch((error) => {
        if (hasCode(error, 'rejected', 'gone', 'needs-auth')) deliveries.forget(prompt.id);
        throw error;
      });
      return waits ? 'queued' : 'accepted';
    },

    lookup: async (session, prompt, route) =>
      following(session).deliveries.lookup(prompt.id, startOf(route)),

    async stop(session, seen) {
      await rpc.peer.confirm();
      try {
        // The Host's cancel names no turn, so one that begins between these two calls is hit.
        if (seen !== undefined && (await turnBeganAfter(session.id, seen))) return;
        await rpc.call('session.cancel', { sessionId: session.id });
      } catch (error) {
        // The Host does not find a session that is not loaded, and so not running.
        if (hasCode(error, 'gone')) return;
        const child = refusedWith(error, 'agent-busy') && (await childAddress(session));
        if (!child) throw error;
        if (child.mode !== 'continuable') {
          throw new ThroughlineError('unsupported', 'This subagent stops only with its parent.');
        }
        await rpc.call('subagent.interrupt', child);
      }
    },

    requests: async ({ id }) => requests.of(id, followers.get(id)),

    async answer({ id }, requestId, answer) {
      const { rpcId, value } = requests.response(id, requestId, answer);
      await rpc.respond(rpcId, value);
      feed.closeRequest(id, requestId);
    },

    async withdraw({ id }, prompt, route) {
      await rpc.peer.confirm();
      const from = startOf(route);
      const { events } = await readLog(rpc, id, { from });
      const itemId = queueItemOf(prompt.id, events);
      if (!itemId) return false;
      try {
        await rpc.call('session.updateQueue', {
          sessionId: id,
          itemId,
          action: { kind: 'remove' },
        });
      } catch (error) {
        if (refusedWith(error, 'queue-item-not-found')) return false;
        throw error;
      }
      followers.get(id)?.deliveries.forget(prompt.id);
      // Otherwise a crash could put it back in the queue.
      await rpc.flush(id);
      return true;
    },

    async rename({ id }, title) {
      await rpc.peer.confirm();
      await rpc.call('session.rename', { sessionId: id, title });
      await rpc.flush(id);
    },

    download: ({ id }, file) => readImage(rpc, id, file),

    async call(method, params) {
      await rpc.peer.confirm();
      return (await rpc.call(method, params)) as Json | undefined;
    },
  };
}

/** Where in the log an attempt began. An earlier attempt with the same id lies below it. */
function startOf({ data }: Route): number {
  return v.is(v.object({ from: v.number() }), data) ? data.from : 0;
}
