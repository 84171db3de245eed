import { ThroughlineError, toInfo } from '../../../src/shared/errors.ts';
import type { Json } from '../../../src/shared/model.ts';
import type { Runner, RunnerSession } from '../../host/agent.ts';
import { Conversation } from './conversation.ts';
import { recall } from './memory.ts';
import { Peer } from './peer.ts';
import type { AgentCommand } from './process.ts';

export type { AgentCommand };

/**
 * An Agent Client Protocol agent. One process serves all sessions. It starts when a session needs
 * it, and ends when none is open.
 */
export function acp(command: AgentCommand): Runner {
  const conversations = new Map<string, Conversation>();
  const peers = new Set<Peer>();
  const initialMode = command.env?.INITIAL_AGENT_MODE?.trim();
  let closed = false;

  function usablePeer(): Peer {
    if (closed) throw new ThroughlineError('closed', 'The server is stopping.');
    const running = [...peers].find(({ usable }) => usable);
    if (running) return running;
    const peer = new Peer(command);
    peers.add(peer);
    void peer.ended.then(() => peers.delete(peer));
    return peer;
  }

  function conversationOf(session: RunnerSession): Conversation {
    const conversation =
      conversations.get(session.key) ?? new Conversation(session, usablePeer, initialMode);
    conversations.set(session.key, conversation);
    conversation.session = session;
    return conversation;
  }

  /** An agent keeps a transcript of its own, which must not outlive ours. */
  async function erase(conversation: Conversation | undefined, memory?: Json): Promise<void> {
    const id = conversation?.agentId ?? recall(memory).id;
    if (id === undefined || command.scripted) return conversation?.forget();
    const peer = usablePeer();
    await peer.keepAlive(async () => {
      await conversation?.forget();
      await peer.deleteSession(id);
    });
  }

  return {
    takesFiles: true,
    replaces: command.scripted,
    ready: (turn) => conversationOf(turn.session).ready(turn),
    run: (turn) => conversationOf(turn.session).run(turn),
    async call(session, method, { id, value }) {
      if (method === 'prepare') await conversationOf(session).prepare();
      else if (method !== 'configure') {
        throw new ThroughlineError('unsupported', `There is no method "${method}".`);
      } else if (typeof id !== 'string' || typeof value !== 'string') {
        throw new ThroughlineError('invalid', '"configure" needs a setting’s id and a value.');
      } else await conversationOf(session).configure(id, value);
      return undefined;
    },
    forget(key, memory) {
      erase(conversations.get(key), memory).catch((error) => {
        console.error(
          `throughline: the agent may have kept a deleted session: ${toInfo(error).message}`,
        );
      });
      conversations.delete(key);
    },
    async close() {
      closed = true;
      for (const peer of peers) peer.end('The server is stopping.');
      await Promise.all([...conversations.values()].map((conversation) => conversation.forget()));
    },
  };
}

/** Starts the agent, greets it and ends it. Rejects with what to mend if it cannot be used. */
export async function checkAgent(command: AgentCommand): Promise<void> {
  const peer = new Peer(command);
  await peer.keepAlive(() => peer.capabilities());
}
