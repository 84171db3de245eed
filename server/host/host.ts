import { randomUUID } from 'node:crypto';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import * as v from 'valibot';
import { onAbort } from '../../src/shared/async.ts';
import type { JsonObject } from '../../src/shared/model.ts';
import type { SessionSummary } from '../../src/worker/connection/contract.ts';
import { PROTOCOL } from '../../src/worker/hosts/embedded/protocol.ts';
import { functionRunner } from '../agents/function/index.ts';
import { pathOf, sendJson, sendText } from '../http/respond.ts';
import { sqlite } from '../stores/sqlite.ts';
import { logging } from './context.ts';
import { announced, dataCalls, readCall, type DataCalls } from './data/calls.ts';
import { sweepLeftovers } from './data/erase.ts';
import { Loop } from './loop.ts';
import { openNode, type HostNode } from './node.ts';
import { Id, Options, Title } from './params.ts';
import { toSettings, type HostOptions } from './settings.ts';
import { isAllowedOrigin } from './wire/admission.ts';
import { mount, refuse, type Routes } from './wire/mount.ts';

const DRAIN_MS = 10_000;
const LEFTOVERS_EVERY_MS = 600_000;

export interface Host extends DataCalls {
  /** Serves `path/info` and `path/socket`, leaves the rest alone, and starts once `server` listens. */
  attach(server: Server, path?: string): void;
  /** For a router of your own, in place of `attach`. The URL must lack the Host's prefix. */
  request(request: IncomingMessage, response: ServerResponse): void;
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
  /** Begins to run turns. Only a Host that is not attached needs it. */
  start(): void;
  /** Creates a session for a user. With the id of one that they have, it changes nothing. */
  create(request: {
    readonly user: string;
    readonly sessionId?: string;
    readonly title?: string;
    readonly options?: JsonObject;
  }): Promise<SessionSummary>;
  /** Resolves once the prompt is on disk. One `promptId` runs once, however often it is sent. */
  send(request: {
    readonly user: string;
    readonly sessionId: string;
    readonly text: string;
    readonly promptId?: string;
    readonly options?: JsonObject;
  }): Promise<{ promptId: string; delivery: 'queued' | 'stored' }>;
  /** Starts no more turns, gives running ones `drainMs` to end, and closes the sockets and the store. */
  close(options?: { readonly drainMs?: number }): Promise<void>;
}

/** Opens the store, and resolves a Host that is ready to be attached to a server. */
export async function createHost(options: HostOptions): Promise<Host> {
  const settings = toSettings(options);
  const { agent, store = sqlite('.throughline') } = options;
  const runner = typeof agent === 'function' ? functionRunner(agent) : agent;
  return hostOn(await openNode(store, runner, settings));
}

export function hostOn(node: HostNode): Host {
  const { context, scheduler, actions, sockets } = node;
  const detachers: (() => void)[] = [];
  let closing: Promise<void> | undefined;
  let started = false;

  const routes: Routes = {
    info(response, request) {
      // It holds no secret, and a page that is refused needs to be told why.
      response.setHeader('access-control-allow-origin', '*');
      if (isAllowedOrigin(request, context)) return sendJson(response, PROTOCOL);
      sendText(response, 403, "Add this page's origin to the Host's `allowOrigins`.");
    },
    socket(request, socket, head) {
      if (closing) return refuse(socket, 503);
      if (!isAllowedOrigin(request, context)) return refuse(socket, 403);
      start();
      sockets.handleUpgrade(request, socket, head, (ws) => sockets.emit('connection', ws, request));
    },
  };

  function start(): void {
    if (started) return;
    started = true;
    scheduler.start();
    const options = logging(context, 'removing the rest of deleted sessions failed');
    const leftovers = new Loop(() => sweepLeftovers(context), options);
    const timer = setInterval(() => leftovers.wake(), LEFTOVERS_EVERY_MS).unref();
    onAbort(context.signal, () => clearInterval(timer));
    leftovers.wake();
  }

  return {
    ...dataCalls(node),
    start,
    attach(server, path = '/host') {
      if (typeof server?.closeAllConnections !== 'function') {
        throw new TypeError('attach takes an HTTP server, such as what app.listen() returns.');
      }
      detachers.push(mount(server, path, routes));
      // A server that cannot get its port must not use up a prompt.
      if (server.listening) start();
      else server.once('listening', start);
    },
    request(request, response) {
      if (pathOf(request) === '/info') routes.info(response, request);
      else sendText(response, 404, 'Not found.');
    },
    upgrade(request, socket, head) {
      if (pathOf(request) === '/socket') routes.socket(request, socket, head);
      else refuse(socket, 404);
    },
    async create(request) {
      const entries = { user: Id, sessionId: v.optional(Id), title: Title, options: Options };
      const { user, sessionId, ...rest } = readCall(node, entries, request);
      return announced(node, actions.create(user, { id: sessionId, ...rest }));
    },
    async send(request) {
      const promptId = v.optional(Id, randomUUID());
      const entries = { user: Id, sessionId: Id, text: v.string(), promptId, options: Options };
      const { user, sessionId, text, promptId: id, options } = readCall(node, entries, request);
      const prompt = { id, parts: [{ type: 'text', text } as const], options };
      return {
        promptId: id,
        delivery: await announced(node, actions.send(user, sessionId, prompt)),
      };
    },
    close: ({ drainMs = DRAIN_MS } = {}) =>
      (closing ??= node.close(drainMs).finally(() => detachers.forEach((detach) => detach()))),
  };
}
