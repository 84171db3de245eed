// An ACP agent that streams a reply. A prompt names its shape, and the characters to start and end at.
import { Readable, Writable } from 'node:stream';
import { setTimeout as pause } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import { STREAMED } from './replies.ts';

const PIECE_CHARS = 50;
const PIECE_MS = 10;
/** For the tab to draw what came at once. */
const HEAD_START_MS = 3000;

async function stream({ params: { sessionId, prompt }, client }) {
  const [shape, from, to] = JSON.parse(prompt[0].text);
  const reply = STREAMED[shape](to);
  const say = (text) =>
    client.notify('session/update', {
      sessionId,
      update: { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } },
    });

  if (from > 0) await say(reply.slice(0, from)).then(() => pause(HEAD_START_MS));
  for (let at = from; at < to; at += PIECE_CHARS) {
    await say(reply.slice(at, at + PIECE_CHARS)).then(() => pause(PIECE_MS));
  }
  return { stopReason: 'end_turn' };
}

acp
  .agent({ name: 'streamer' })
  .onRequest('initialize', () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest('session/new', () => ({ sessionId: crypto.randomUUID() }))
  .onRequest('session/prompt', stream)
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
