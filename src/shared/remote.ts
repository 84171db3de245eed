import { wrap, type Endpoint, type Remote } from 'comlink';

const remotes = new WeakMap<Endpoint, unknown>();

/** Comlink closes an endpoint when its last proxy is collected, so this one lives as long as it. */
export function remoteOf<Api>(endpoint: Endpoint): Remote<Api> {
  if (!remotes.has(endpoint)) remotes.set(endpoint, wrap(endpoint));
  return remotes.get(endpoint) as Remote<Api>;
}
