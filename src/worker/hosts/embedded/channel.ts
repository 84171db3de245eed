import * as v from 'valibot';
import { onAbort } from '../../../shared/async.ts';
import { fromInfo } from '../../../shared/errors.ts';
import { parse } from '../../../shared/wire/http.ts';
import { openSocket, Replies, socketUrl } from '../../../shared/wire/socket.ts';
import { EventFrame, Probe, ReplyFrame } from './schemas.ts';

export interface Stream {
  /** The number of the last frame seen. */
  seq: number;
  event(event: unknown): void;
  /** A frame was lost. */
  lost(): void;
}

/** One socket's requests, and its numbered streams of events. */
export interface Channel {
  readonly streams: Map<string, Stream>;
  request(method: string, params?: unknown): Promise<unknown>;
  probe(): Promise<void>;
}

export async function openChannel(
  url: string,
  closed: (error: Error) => void,
  signal: AbortSignal,
): Promise<Channel> {
  const replies = new Replies();
  const streams = new Map<string, Stream>();

  // An unreadable frame is skipped. If it was an event, the numbering reveals the loss.
  function frame(value: unknown): void {
    if (v.is(EventFrame, value)) {
      reach(value.stream, value.seq - 1);
      const stream = streams.get(value.stream);
      if (!stream || value.seq <= stream.seq) return;
      stream.seq = value.seq;
      stream.event(value.event);
    } else if (v.is(ReplyFrame, value)) {
      if (value.error) replies.reject(value.id, fromInfo(value.error));
      else replies.resolve(value.id, value.result);
    }
  }

  /** The Host has sent this stream's frames up to `seq`. */
  function reach(name: string, seq: number): void {
    const stream = streams.get(name);
    if (!stream || stream.seq >= seq) return;
    stream.seq = seq;
    stream.lost();
  }

  function ended(error: Error): void {
    replies.rejectAll(error);
    closed(error);
  }

  const socket = await openSocket(socketUrl(url, '/socket'), { frame, closed: ended }, signal);
  onAbort(signal, () => replies.rejectAll());
  const request: Channel['request'] = (method, params) =>
    replies.request((id) => socket.send({ id, method, params }));

  return {
    streams,
    request,
    async probe() {
      const sent = parse(Probe, await request('probe'), 'probe').streams;
      for (const [name, seq] of Object.entries(sent)) reach(name, seq);
    },
  };
}
