// Notices a silent socket. The Host has no heartbeat, and closes a socket that is written to, so a
// silence can only be told from calm by asking over HTTP whether anything has happened.

import { Bell } from '../../../shared/async.ts';
import type { DeepSeekList } from './directory.ts';
import type { Rpc } from './rpc.ts';
import type { ListEntry } from './summary.ts';

export type SocketName = 'mux' | 'host';

/** The list comes whole, at over 1 KB a session, so a long one is read only on some probes. */
const SESSIONS_PER_PROBE = 25;

export class Liveness {
  readonly #rpc: Rpc;
  readonly #directory: DeepSeekList;
  readonly #signal: AbortSignal;
  readonly #frames = { mux: 0, host: 0 };
  readonly #bell = new Bell();
  /** The last sequence number heard of each loaded session. */
  readonly #heard = new Map<string, number>();
  #probesToSkip = 0;

  constructor(rpc: Rpc, directory: DeepSeekList, signal: AbortSignal) {
    this.#rpc = rpc;
    this.#directory = directory;
    this.#signal = signal;
  }

  frame(channel: SocketName): void {
    this.#frames[channel]++;
    this.#bell.ring();
  }

  heard(sessionId: string, seq: number): void {
    this.#heard.set(sessionId, seq);
  }

  /** Frames are due, so the next probe looks for them. */
  expectFrames(): void {
    this.#probesToSkip = 0;
  }

  /**
   * Waits for a frame on each socket that the list shows to be behind; the engine sets the deadline.
   * Resolves the list entries that it read.
   */
  async probe(): Promise<readonly ListEntry[]> {
    if (this.#probesToSkip-- > 0) {
      await this.#rpc.call('host.describe');
      return [];
    }
    const before = { ...this.#frames };
    const items = await this.#directory.items();
    this.#probesToSkip = Math.floor(items.length / SESSIONS_PER_PROBE);
    for (const channel of ['mux', 'host'] as const) {
      if (!items.some((item) => this.#isBehind(channel, item))) continue;
      while (this.#frames[channel] === before[channel]) await this.#bell.next(this.#signal);
    }
    return items;
  }

  #isBehind(
    channel: SocketName,
    { sessionId, running, updatedAt, projections }: ListEntry,
  ): boolean {
    const all = this.#directory.known;
    const known = all?.get(sessionId);
    if (channel === 'host') return all !== undefined && known?.running !== running;
    const heard = this.#heard.get(sessionId);
    if (heard !== undefined) return (projections?.asOfSeq ?? -1) > heard;
    return running || updatedAt > (known?.updatedAt ?? Infinity);
  }
}
