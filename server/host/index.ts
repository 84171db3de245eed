import { WebSocketServer } from 'ws';
import { LIMITS } from '../../src/shared/limits.ts';
import { IDENTITY } from '../../src/worker/hosts/embedded/protocol.ts';
import { Agent } from '../agent/agent.ts';
import type { AgentCommand } from '../agent/process.ts';
import { pathOf, refuseUpgrade, sendJson, sendText } from '../http/respond.ts';
import type { Backend } from '../http/server.ts';
import { serveConnection } from './connection.ts';
import { hostMethods } from './methods.ts';
import { Scheduler } from './scheduler.ts';
import { openState, type State } from './state.ts';

export interface HostOptions {
  readonly data: string;
  readonly agent: AgentCommand;
  readonly token?: string;
  /** While this says no, a session's prompts wait in its queue, until the next wake. */
  readonly mayStart?: (session: string) => boolean;
}

export interface EmbeddedHost extends Backend {
  readonly state: State;
  readonly scheduler: Scheduler;
  readonly sockets: WebSocketServer;
}

export function openHost(options: HostOptions): EmbeddedHost {
  const state = openState(options.data);
  const agent = new Agent(options.agent);
  const scheduler = new Scheduler(state, agent, options.mayStart);
  const methods = hostMethods(state, scheduler);
  // JSON can spell one byte of a prompt in six.
  const sockets = new WebSocketServer({ noServer: true, maxPayload: 8 * LIMITS.promptBytes });
  sockets.on('connection', (socket) => serveConnection(socket, state, methods, options.token));

  return {
    state,
    scheduler,
    sockets,
    about: { kind: 'embedded', agent: options.agent.label },
    start: () => scheduler.wakeAll(),
    request(request, response) {
      if (pathOf(request) === '/info') sendJson(response, IDENTITY);
      else sendText(response, 404, 'Not found.');
    },
    upgrade(request, socket, head) {
      if (pathOf(request) !== '/socket') return refuseUpgrade(socket, 404);
      sockets.handleUpgrade(request, socket, head, (ws) => sockets.emit('connection', ws));
    },
    close() {
      for (const socket of sockets.clients) socket.terminate();
      scheduler.close();
      agent.close();
      state.db.close();
    },
  };
}
