import { abortable, childOf } from '../../../shared/async.ts';
import type { Adapter, Credentials } from '../../connection/contract.ts';
import { Api } from './api.ts';
import { OpenCodeConnection } from './connection.ts';
import { Drafts } from './drafts.ts';
import { asksForPassword, handshake } from './handshake.ts';

export interface OpenCodeOptions {
  /** Where `opencode serve` listens. It may have a path prefix. */
  readonly url: string;
  /** Gives the server's `OPENCODE_SERVER_PASSWORD`. */
  readonly credentials?: Credentials;
  /** The server's `OPENCODE_SERVER_USERNAME`, if it is not `opencode`. */
  readonly username?: string;
  /** The folder on the server whose sessions are shown. By default, the one that it started in. */
  readonly directory?: string;
}

/** The adapter for OpenCode 1.19 and later 1.x. */
export function opencode(options: OpenCodeOptions): Adapter {
  const { url, credentials, username = 'opencode' } = options;
  let drafts: Drafts | undefined;
  return {
    async connect(listener, outer) {
      const life = childOf(outer);
      const { signal } = life;
      try {
        const login = credentials && { username, password: await abortable(credentials(), signal) };
        const omitCookies = login && (await asksForPassword(url, signal));
        const api = new Api({ url, login, omitCookies, signal, directory: options.directory });
        const { stream, identity, directory, activity } = await handshake(api, url);
        drafts = new Drafts(drafts);
        const onList = listener.list.bind(listener);
        const link = { api, stream, identity, directory, activity, drafts, signal, onList };
        const connection = new OpenCodeConnection(link);
        connection.listen().catch((error: Error) => {
          life.abort(error);
          if (!outer.aborted) listener.closed(error);
        });
        return connection;
      } catch (error) {
        life.abort(error);
        throw error;
      }
    },
  };
}
