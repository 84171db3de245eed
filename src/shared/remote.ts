import { wrap, type Endpoint, type Remote } from 'comlink';

const remotes = new WeakMap<Endpoint, unknown>();

/**
 * The proxy for an endpoint. Comlink closes an endpoint when its last proxy is garbage-collected,
 * so the proxy is kept for as long as the endpoint lives.
 */
export function remoteOf<Api>(endpoint: Endpoint): Remote<Api> {
  if (!remotes.has(endpoint)) remotes.set(endpoint, wrap(endpoint));
  return remotes.get(endpoint) as Remote<Api>;
}
