import { realRuntime } from '../../../shared/runtime.ts';
import type { Adapter } from '../../connection/contract.ts';
import { adapterFor } from './connection.ts';
import { settingsOf, type ChatRouteOptions } from './options.ts';

export type { ChatRouteOptions } from './options.ts';

/** The adapter for an app's own route that streams the AI SDK's UI messages. */
export function chatRoute(options: ChatRouteOptions): Adapter {
  return adapterFor(settingsOf(options), realRuntime);
}
