import { childOf, onAbort } from '../../../shared/async.ts';
import { openSocket, socketUrl } from '../../../shared/wire/socket.ts';
import type { Adapter, Credentials } from '../../connection/contract.ts';
import { connection } from './connection.ts';
import { FrameSorter } from './frame-sorter.ts';
import { takesImages } from './images.ts';
import type { SocketName } from './liveness.ts';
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
      const rpc = new Rpc({ url, token, cwd }, life.signal);
      const feed = new FrameSorter(rpc, (event) => listener.list(event), life.signal);
      onAbort(life.signal, () => feed.followers.forEach((follower) => follower.stop()));
      let open = false;
      const closed = (error: Error) => {
        life.abort(error);
        if (open) listener.closed(error);
      };
      const query = token ? `?token=${encodeURIComponent(token)}` : '';
      const listen = (channel: SocketName) =>
        openSocket(
          socketUrl(url, `/api/events.${channel}${query}`),
          { frame: (value) => feed.frame(channel, value), closed },
          life.signal,
        );

      try {
        const host = await rpc.identify();
        const [forwardsOnce, takesFiles] = await Promise.all([
          rpc.forwardsOnce(),
          takesImages(rpc, host.provider),
          // The sockets must be those of the Host that was asked.
          Promise.all([listen('mux'), listen('host')]).then(() => rpc.peer.confirm()),
        ]);
        life.signal.throwIfAborted();
        open = true;
        return connection(rpc, feed, { ...host, forwardsOnce, takesFiles });
      } catch (error) {
        life.abort(error);
        throw error;
      }
    },
  };
}
