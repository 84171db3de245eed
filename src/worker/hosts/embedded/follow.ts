import * as v from 'valibot';
import { ignore, onAbort } from '../../../shared/async.ts';
import type { Prompt } from '../../../shared/model.ts';
import type { SessionEvent } from '../../connection/contract.ts';
import type { RpcChannel } from './channel.ts';
import { edited, takesEdits, type RowPiece } from './protocol.ts';
import * as schemas from './schemas.ts';

type RawRow = Parameters<typeof schemas.toRow>[0] & Parameters<typeof takesEdits>[0];

/**
 * Follows a session on a stream of its own, and folds edits into whole rows. `sentParts` gives the
 * parts of a prompt that this connection has just sent.
 */
export async function follow(
  channel: RpcChannel,
  params: { readonly session: string; readonly stream: string },
  listener: (event: SessionEvent) => void,
  signal: AbortSignal,
  sentParts: (promptId: string) => Prompt['parts'] | undefined,
): Promise<void> {
  const { stream } = params;
  // As the Host sent them, since an edit may name a field that this page does not know.
  const editable = new Map<string, RawRow>();
  let last: RowPiece | undefined;

  function end(why?: 'break' | 'gone'): void {
    if (!channel.streams.delete(stream)) return;
    // If it fails, the connection has ended, and the follow with it.
    channel.request('unfollow', { stream }).catch(ignore);
    if (why) listener({ type: why });
  }

  function upsert(raw: RawRow): void {
    if (takesEdits(raw)) editable.set(raw.id, raw);
    else editable.delete(raw.id);
    listener({ type: 'upsert', row: schemas.toRow(raw) });
  }

  function edit({ id, version, edits }: RowPiece): void {
    last = { id, version, edits };
    let row: RawRow;
    try {
      row = { ...edited(editable.get(id), edits), version } as RawRow;
    } catch {
      // The edits do not fit the row as it is known here. After a break it is read whole.
      return end('break');
    }
    if (row.id === id) upsert(row);
    else end('break');
  }

  function addMore(add: string, version: number | undefined): void {
    const path = last?.edits[0]?.path;
    if (!last || !path) return end('break');
    edit({ id: last.id, version: version ?? last.version + 1, edits: [{ path, add }] });
  }

  function receive(raw: unknown): void {
    const { success, output: event } = v.safeParse(schemas.SessionEvent, raw);
    // Whatever it was, a fresh page will show its effect.
    if (!success) return end('break');
    switch (event.type) {
      case 'gone':
      case 'break':
        return end(event.type);
      case 'upsert':
        return upsert(event.row as RawRow);
      case 'echo': {
        const sent = sentParts(event.row.promptId);
        const parts = event.row.parts.map((part, index) => part ?? sent?.[index]);
        return sent ? upsert({ ...event.row, parts } as RawRow) : end('break');
      }
      case 'edit':
        return edit(event);
      case 'more':
        return addMore(event.text, event.version);
      case 'remove':
        editable.delete(event.id);
    }
    listener(event);
  }

  channel.streams.set(stream, { seq: 0, event: receive, lost: () => end('break') });
  const acknowledged = channel.request('follow', params);
  onAbort(signal, () => end());
  await acknowledged.catch((error) => {
    channel.streams.delete(stream);
    throw error;
  });
}
