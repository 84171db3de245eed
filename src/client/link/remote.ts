import { wrap, type Endpoint, type Remote } from 'comlink';

/** An entry is never collected, because Comlink refers to an endpoint while it has a proxy. */
const remotes = new WeakMap<Endpoint, unknown>();

/**
 * The proxy for an endpoint, kept with those of its methods for the life of the page. Comlink runs
 * code whenever a proxy is garbage-collected. That would evict a page from the back-forward cache,
 * and for an endpoint's last proxy it would close the endpoint.
 */
export function remoteOf<Api>(endpoint: Endpoint): Remote<Api> {
  type Methods = Record<PropertyKey, unknown>;
  const methods: Methods = {};
  const get = (remote: Methods, name: PropertyKey): unknown => (methods[name] ??= remote[name]);
  if (!remotes.has(endpoint)) remotes.set(endpoint, new Proxy(wrap(endpoint) as never, { get }));
  return remotes.get(endpoint) as Remote<Api>;
}
