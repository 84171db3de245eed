// The bundled agent: ACP v1 over stdio, with no model and no key. It keeps no history, so it can
// load any session.
import { randomUUID } from 'node:crypto';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { COMMANDS, play } from './script.ts';

// Some clients, Kandev among them, will not use an agent that offers no model.
const OPTIONS = [
  {
    type: 'select',
    id: 'mode',
    name: 'Mode',
    category: 'mode',
    currentValue: 'ask',
    options: [
      { value: 'ask', name: 'Ask first', description: 'Asks before it acts' },
      { value: 'bypass', name: 'Never ask', description: 'Acts without asking' },
    ],
  },
  {
    type: 'select',
    id: 'model',
    name: 'Model',
    category: 'model',
    currentValue: 'mock-fast',
    options: [
      { value: 'mock-fast', name: 'Scripted' },
      { value: 'mock-twin', name: 'Scripted twin' },
    ],
  },
] satisfies acp.SessionConfigOption[];

const choices = new Map<string, Record<string, string>>();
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

function optionsOf(sessionId: string): { configOptions: acp.SessionConfigOption[] } {
  const chosen = choices.get(sessionId);
  return {
    configOptions: OPTIONS.map((option) => ({
      ...option,
      currentValue: chosen?.[option.id] ?? option.currentValue,
    })),
  };
}

async function open(sessionId: string, client: acp.AgentContext) {
  await client.notify('session/update', {
    sessionId,
    update: { sessionUpdate: 'available_commands_update', availableCommands: COMMANDS },
  });
  return { sessionId, ...optionsOf(sessionId) };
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
      elicit: (message, requestedSchema) =>
        client.request('elicitation/create', { sessionId, mode: 'form', message, requestedSchema }),
      unattended: choices.get(sessionId)?.['mode'] === 'bypass',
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
    agentCapabilities: { loadSession: true, sessionCapabilities: { resume: {} } },
  }))
  .onRequest('authenticate', () => ({}))
  .onRequest('session/new', ({ client }) => open(randomUUID(), client))
  .onRequest('session/load', ({ params, client }) => open(params.sessionId, client))
  .onRequest('session/resume', ({ params, client }) => open(params.sessionId, client))
  .onRequest('session/set_config_option', ({ params: { sessionId, configId, value } }) => {
    choices.set(sessionId, { ...choices.get(sessionId), [configId]: String(value) });
    return optionsOf(sessionId);
  })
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
