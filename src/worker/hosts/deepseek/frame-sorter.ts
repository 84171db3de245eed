// Sorts the frames of both sockets to whoever needs them.

import * as v from 'valibot';
import type { ListEvent } from '../../connection/contract.ts';
import { Archive, DeepSeekList } from './directory.ts';
import type { LogReader } from './log-reader.ts';
import { type SocketName, Liveness } from './liveness.ts';
import { LogEvent, Seq } from './log.ts';
import { OpenRequests } from './requests.ts';
import type { Rpc } from './rpc.ts';
import { ListEntry } from './summary.ts';

const Frame = v.object({
  rpcId: v.string(),
  payload: v.looseObject({ type: v.string(), sessionId: v.optional(v.string(), '') }),
});
const Projected = v.object({ key: v.string(), value: v.unknown(), seq: v.number() });

export class FrameSorter {
  readonly followers = new Map<string, LogReader>();
  readonly requests = new OpenRequests();
  readonly directory: DeepSeekList;
  readonly liveness: Liveness;
  readonly #emit: (event: ListEvent) => void;

  constructor(rpc: Rpc, emit: (event: ListEvent) => void, signal: AbortSignal) {
    this.#emit = emit;
    this.directory = new DeepSeekList(rpc, this.requests, emit);
    this.liveness = new Liveness(rpc, this.directory, signal);
  }

  frame(channel: SocketName, value: unknown): void {
    this.liveness.frame(channel);
    try {
      this.#sort(v.parse(Frame, value));
    } catch (error) {
      if (!v.isValiError(error)) throw error;
      // There is no telling what it said, so read again whatever it could have changed.
      this.#emit({ type: 'break' });
      if (channel === 'mux') for (const follower of this.followers.values()) follower.catchUp();
    }
  }

  closeRequest(sessionId: string, id: string): void {
    if (!this.requests.close(sessionId, id)) return;
    this.followers.get(sessionId)?.emit({ type: 'request-closed', id });
    this.directory.requestsChanged(sessionId);
  }

  #sort({ rpcId, payload }: v.InferOutput<typeof Frame>): void {
    const { type, sessionId: id } = payload;
    const follower = this.followers.get(id);
    switch (type) {
      case 'session/event': {
        const event = v.parse(LogEvent, payload.event);
        this.liveness.heard(id, event.seq);
        return follower?.take([event]);
      }
      case 'session/subscribed':
        return this.liveness.heard(id, v.parse(Seq, payload.lastSeq));
      case 'session/queue':
        return follower?.deliveries.queue(v.parse(v.array(v.unknown()), payload.items));
      case 'session/projection': {
        const { key, value, seq } = v.parse(Projected, payload);
        return this.directory.projection(id, key, value, seq);
      }
      case 'approval/requested':
      case 'question/requested': {
        const request = this.requests.open(id, { rpcId, payload }, follower);
        follower?.ask(request);
        return this.directory.requestsChanged(id);
      }
      case 'approval/resolved':
      case 'question/resolved':
        return this.closeRequest(
          id,
          v.parse(v.string(), payload.approvalId ?? payload.questionRpcId),
        );
      case 'host/session-added':
        return this.directory.loaded(v.parse(ListEntry, payload));
      case 'host/session-status':
        return this.directory.running(id, v.parse(v.boolean(), payload.running));
      // Only unloaded: it stays listed and readable.
      case 'host/session-removed':
        return this.directory.running(id, false);
      case 'host/archived-sessions-changed':
        return this.directory.archive(v.parse(Archive, payload).archivedSessionIds);
    }
  }
}
