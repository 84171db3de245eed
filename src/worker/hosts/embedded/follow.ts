import * as v from 'valibot';
import { ignore, onAbort } from '../../../shared/async.ts';
import type { HostRow } from '../../../shared/model.ts';
import type { SessionEvent } from '../../connection/contract.ts';
import type { Channel } from './channel.ts';
import { appended } from './protocol.ts';
import * as schemas from './schemas.ts';

/** Follows a session on a stream of its own, and folds appends into whole rows. */
export async function follow(
  channel: Channel,
  params: { readonly session: string; readonly stream: string },
  listener: (event: SessionEvent) => void,
  signal: AbortSignal,
): Promise<void> {
  const { stream } = params;
  const streaming = new Map<string, HostRow>();

  function end(last?: 'break' | 'gone'): void {
    if (!channel.streams.delete(stream)) return;
    channel.request('unfollow', { stream }).catch(ignore);
    if (last) listener({ type: last });
  }

  function upsert(row: HostRow): void {
    if (row.streaming) streaming.set(row.id, row);
    else streaming.delete(row.id);
    listener({ type: 'upsert', row });
  }

  function receive(raw: unknown): void {
    const { success, output: event } = v.safeParse(schemas.SessionEvent, raw);
    // Whatever it was, a fresh page will show its effect.
    if (!success) return end('break');
    if (event.type === 'gone') return end('gone');
    if (event.type === 'upsert') return upsert(schemas.toRow(event.row));
    if (event.type !== 'append') return listener(event);
    // Only a placeholder has nothing to append to, and the finished row will come whole.
    const row = streaming.get(event.id);
    if (row) upsert(appended(row, event.text));
  }

  channel.streams.set(stream, { seq: 0, event: receive, lost: () => end('break') });
  const acknowledged = channel.request('follow', params);
  onAbort(signal, () => end());
  await acknowledged.catch((error) => {
    channel.streams.delete(stream);
    throw error;
  });
}
