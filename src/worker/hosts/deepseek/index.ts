import { childOf, onAbort } from '../../../shared/async.ts';
import { hasCode } from '../../../shared/errors.ts';
import { openSocket, socketUrl } from '../../../shared/wire/socket.ts';
import type { Adapter, Credentials } from '../../connection/contract.ts';
import { connection } from './connection.ts';
import { Feed } from './feed.ts';
import type { Channel } from './liveness.ts';
import { Rpc } from './rpc.ts';

export interface DeepSeekOptions {
  /** The Host's http(s) base. It must be of the page's own origin, so usually a proxy's path. */
  readonly url: string;
  /** Where new sessions work, on the Host's machine. The default is where the Host was started. */
  readonly cwd?: string;
  /** For a proxy that asks for a token. The Host itself has no sign-in. */
  readonly credentials?: Credentials;
}

/** The adapter for DeepSeek Harness 0.1.0-rc.8. */
export function deepseek({ url, cwd, credentials }: DeepSeekOptions): Adapter {
  return {
    clientSessionIds: true,
    provisionalRows: true,
    async connect(listener, signal) {
      const token = await credentials?.();
      const life = childOf(signal);
      const rpc = new Rpc(url, token, life.signal);
      const feed = new Feed(rpc, (event) => listener.list(event), life.signal);
      onAbort(life.signal, () => feed.followers.forEach((follower) => follower.stop()));
      let open = false;
      const closed = (error: Error) => {
        life.abort(error);
        if (open) listener.closed(error);
      };
      const query = token ? `?token=${encodeURIComponent(token)}` : '';
      const listen = (channel: Channel) =>
        openSocket(
          socketUrl(url, `/api/events.${channel}${query}`),
          { frame: (value) => feed.frame(channel, value), closed },
          life.signal,
        );

      try {
        await rpc.identify();
        await Promise.all([listen('mux'), listen('host')]);
        life.signal.throwIfAborted();
      } catch (error) {
        life.abort(error);
        if (credentials || !hasCode(error, 'needs-auth')) throw error;
        throw rpc.incompatible('It asks for a sign-in, as later versions and other Hosts do.');
      }
      open = true;
      return connection(rpc, feed, cwd);
    },
  };
}
