// The bundled agent: ACP v1 over stdio, with no model and no key. It keeps no history, so it can
// load any session.
import { randomUUID } from 'node:crypto';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { play } from './script.ts';

// Some clients, Kandev among them, will not use an agent that offers no model.
const configOptions: acp.SessionConfigOption[] = [
  {
    type: 'select',
    id: 'model',
    name: 'Model',
    category: 'model',
    currentValue: 'mock-fast',
    options: [{ value: 'mock-fast', name: 'Scripted' }],
  },
];

const turns = new Map<string, AbortController>();

/** Gives each run of chunks a message id. Without one, Kandev shows text only line by line. */
function messageLabeller(): (update: acp.SessionUpdate) => acp.SessionUpdate {
  let last = { kind: '', messageId: '' };
  return (update) => {
    const kind = update.sessionUpdate;
    if (kind !== last.kind) last = { kind, messageId: randomUUID() };
    const isChunk = kind === 'agent_message_chunk' || kind === 'agent_thought_chunk';
    return isChunk ? { ...update, messageId: last.messageId } : update;
  };
}

async function prompt(
  { sessionId, prompt: blocks }: acp.PromptRequest,
  client: acp.AgentContext,
): Promise<acp.PromptResponse> {
  const turn = new AbortController();
  turns.set(sessionId, turn);
  const label = messageLabeller();
  try {
    await play(blocks.map((block) => (block.type === 'text' ? block.text : '')).join(''), {
      signal: turn.signal,
      update: (update) => {
        turn.signal.throwIfAborted();
        return client.notify('session/update', { sessionId, update: label(update) });
      },
      ask: (request) => client.request('session/request_permission', { sessionId, ...request }),
    });
  } catch (error) {
    if (!turn.signal.aborted) throw error;
  } finally {
    turns.delete(sessionId);
  }
  return { stopReason: turn.signal.aborted ? 'cancelled' : 'end_turn' };
}

const connection = acp
  .agent({ name: 'throughline-scripted' })
  .onRequest('initialize', () => ({
    protocolVersion: acp.PROTOCOL_VERSION,
    agentCapabilities: { loadSession: true },
  }))
  .onRequest('authenticate', () => ({}))
  .onRequest('session/new', () => ({ sessionId: randomUUID(), configOptions }))
  .onRequest('session/load', () => ({ configOptions }))
  .onRequest('session/set_config_option', () => ({ configOptions }))
  .onRequest('session/set_mode', () => ({}))
  .onRequest('session/prompt', ({ params, client }) => prompt(params, client))
  .onNotification('session/cancel', ({ params }) => turns.get(params.sessionId)?.abort())
  .connect(
    acp.ndJsonStream(
      Writable.toWeb(process.stdout),
      Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>,
    ),
  );

await connection.closed;
process.exit(0);
