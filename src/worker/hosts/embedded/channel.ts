import * as v from 'valibot';
import { abortable, deferred, ignore, onAbort, Queue } from '../../../shared/async.ts';
import { fromInfo } from '../../../shared/errors.ts';
import { parse } from '../../../shared/wire/http.ts';
import { openSocket, parseFrame, Replies, socketUrl } from '../../../shared/wire/socket.ts';
import { HELLO_PREFIX, LIST_STREAM, PROTOCOL, SLICE_CHARS } from './protocol.ts';
import { EventFrame, Probe, ReplyFrame, ShortFrame, SliceFrame } from './schemas.ts';
import { Uplink } from './uplink.ts';

/** Servers refuse a request whose headers take more than 8 KB or so, cookies included. */
const HANDSHAKE_CHARS = 3000;

/** `follow` makes one for each session, and `listStream` one for the list. */
export interface Stream {
  /** The number of the last frame seen. */
  seq: number;
  event(event: unknown): void;
  /** A frame was lost. */
  lost(): void;
}

/** One socket's requests, and its numbered streams of events. */
export interface RpcChannel {
  /** The answer to `hello`. */
  readonly greeting: Promise<unknown>;
  readonly streams: Map<string, Stream>;
  readonly uplink: Uplink;
  request(method: string, params?: unknown): Promise<unknown>;
  /** As `request`, but a long one goes in slices, between which other requests can pass. */
  requestInSlices(method: string, params: unknown): Promise<unknown>;
  probe(): Promise<void>;
}

export interface ChannelListener {
  closed(error: Error): void;
  /** A part of a long message has arrived, or has been taken. */
  progress?(): void;
  readonly list?: Stream;
}

/** `hello` rides in the handshake, so that the greeting comes as the socket opens. */
export async function openChannel(
  url: string,
  hello: object,
  listener: ChannelListener,
  signal: AbortSignal,
): Promise<RpcChannel> {
  const replies = new Replies();
  const streams = new Map(listener.list && [[LIST_STREAM, listener.list]]);
  const greeting = deferred<unknown>();
  // The socket may fail to open, and then nobody waits for it.
  greeting.promise.catch(ignore);
  const blocks: ArrayBuffer[] = [];
  const unfinished = new Map<number, string>();
  const uploads = new Queue();

  // An unreadable frame is skipped. If it was an event, the numbering reveals the loss.
  function frame(value: unknown): void {
    if (v.is(ShortFrame, value)) {
      deliver(value[0], value[1], { type: 'more', text: value[2], version: value[3] });
    } else if (v.is(EventFrame, value)) {
      deliver(value.stream, value.seq, value.event);
    } else if (v.is(ReplyFrame, value)) {
      const { id, error, bytes, result } = value;
      if (id === 'hello')
        return error ? greeting.reject(fromInfo(error)) : greeting.resolve(result);
      if (error) return replies.reject(id, fromInfo(error));
      replies.resolve(
        id,
        bytes ? { ...(result as object), bytes: new Blob(blocks.splice(0)) } : result,
      );
    } else if (v.is(SliceFrame, value)) {
      const text = (unfinished.get(value.slice) ?? '') + value.text;
      listener.progress?.();
      if (!value.last) return void unfinished.set(value.slice, text);
      unfinished.delete(value.slice);
      frame(parseFrame(text));
    }
  }

  function deliver(name: string, seq: number, event: unknown): void {
    reach(name, seq - 1);
    const stream = streams.get(name);
    if (!stream || seq <= stream.seq) return;
    stream.seq = seq;
    stream.event(event);
  }

  function bytes(data: ArrayBuffer): void {
    blocks.push(data);
    listener.progress?.();
  }

  /** The Host has sent this stream's frames up to `seq`. */
  function reach(name: string, seq: number): void {
    const stream = streams.get(name);
    if (!stream || stream.seq >= seq) return;
    stream.seq = seq;
    stream.lost();
  }

  function ended(error: Error): void {
    greeting.reject(error);
    replies.rejectAll(error);
    listener.closed(error);
  }

  const socket = await openSocket(
    socketUrl(url, '/socket'),
    { frame, bytes, closed: ended },
    signal,
    offers(hello),
  );
  onAbort(signal, () => replies.rejectAll());
  // For a Host that did not get it, or is of a release that does not look there. If the socket has
  // ended already, `greeting` says why.
  await Promise.resolve()
    .then(() => socket.send({ id: 'hello', method: 'hello', params: hello }))
    .catch(ignore);
  const request: RpcChannel['request'] = (method, params) =>
    replies.request((id) => socket.send({ id, method, params }));

  const uplink = new Uplink({
    request,
    sendBytes: (data) => socket.send(data),
    progress: () => listener.progress?.(),
  });

  /** The Host joins one request at a time. The answer is boxed, so that the next need not wait for it. */
  async function sendSlices(method: string, text: string): Promise<[Promise<unknown>]> {
    const { arrived } = await uplink.ship(new Blob([text]), 'slice', {});
    const answer = replies.request((id) => socket.send({ id, method, sliced: true }));
    return [answer.catch((error) => arrived.then(() => Promise.reject(error)))];
  }

  return {
    greeting: abortable(greeting.promise, signal),
    streams,
    uplink,
    request,
    requestInSlices(method, params) {
      const text = JSON.stringify(params);
      if (text.length <= SLICE_CHARS) return request(method, params);
      return uploads.run(() => sendSlices(method, text)).then(([answer]) => answer);
    },
    async probe() {
      const sent = parse(Probe, await request('probe'), 'probe').streams;
      for (const [name, seq] of Object.entries(sent)) reach(name, seq);
    },
  };
}

function offers(hello: object): string[] | undefined {
  const json = JSON.stringify(hello);
  if (json.length > HANDSHAKE_CHARS) return undefined;
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(json)));
  const safe = base64.replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
  return [PROTOCOL.host, HELLO_PREFIX + safe];
}
