import * as v from 'valibot';
import { onAbort, Queue } from '../../../shared/async.ts';
import { fromInfo } from '../../../shared/errors.ts';
import { parse } from '../../../shared/wire/http.ts';
import { openSocket, parseFrame, Replies, socketUrl } from '../../../shared/wire/socket.ts';
import { SLICE_CHARS } from './protocol.ts';
import { EventFrame, Probe, ReplyFrame, SliceFrame } from './schemas.ts';

/**
 * The size of a slice sent to the Host. It is larger than the Host's slices, because each one waits
 * a round trip for its receipt.
 */
const UPLOAD_CHARS = 2 * SLICE_CHARS;

export interface Stream {
  /** The number of the last frame seen. */
  seq: number;
  event(event: unknown): void;
  /** A frame was lost. */
  lost(): void;
}

/** One socket's requests, and its numbered streams of events. */
export interface RpcChannel {
  readonly streams: Map<string, Stream>;
  request(method: string, params?: unknown): Promise<unknown>;
  /** As `request`, but a long one goes in slices, between which other requests can pass. */
  requestInSlices(method: string, params: unknown): Promise<unknown>;
  /** Sends a binary frame, which the next request gives its meaning. */
  sendBytes(data: ArrayBuffer): void;
  probe(): Promise<void>;
}

export interface ChannelListener {
  closed(error: Error): void;
  /** A part of a long message has arrived, or has been taken. */
  progress?(): void;
  readonly bytes?: (data: ArrayBuffer) => void;
}

export async function openChannel(
  url: string,
  listener: ChannelListener,
  signal: AbortSignal,
): Promise<RpcChannel> {
  const replies = new Replies();
  const streams = new Map<string, Stream>();
  const unfinished = new Map<number, string>();
  const uploads = new Queue();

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
    } else if (v.is(SliceFrame, value)) {
      const text = (unfinished.get(value.slice) ?? '') + value.text;
      listener.progress?.();
      if (!value.last) return void unfinished.set(value.slice, text);
      unfinished.delete(value.slice);
      frame(parseFrame(text));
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
    listener.closed(error);
  }

  const socket = await openSocket(
    socketUrl(url, '/socket'),
    { frame, bytes: listener.bytes, closed: ended },
    signal,
  );
  onAbort(signal, () => replies.rejectAll());
  const request: RpcChannel['request'] = (method, params) =>
    replies.request((id) => socket.send({ id, method, params }));

  async function sendSlices(method: string, text: string): Promise<unknown> {
    for (let at = 0; at < text.length; at += UPLOAD_CHARS) {
      await request('slice', { text: text.slice(at, at + UPLOAD_CHARS), first: at === 0 });
      listener.progress?.();
    }
    return replies.request((id) => socket.send({ id, method, sliced: true }));
  }

  return {
    streams,
    request,
    sendBytes: (data) => socket.send(data),
    requestInSlices(method, params) {
      const text = JSON.stringify(params);
      if (text.length <= UPLOAD_CHARS) return request(method, params);
      return uploads.run(() => sendSlices(method, text));
    },
    async probe() {
      const sent = parse(Probe, await request('probe'), 'probe').streams;
      for (const [name, seq] of Object.entries(sent)) reach(name, seq);
    },
  };
}
