import { releaseProxy, wrap, type Endpoint, type Remote } from 'comlink';
import { ignore, onAbort } from '../../shared/async.ts';

const remotes = new WeakMap<Endpoint, unknown>();

/**
 * The proxy for an endpoint, kept with those of its methods until `signal` aborts. Comlink runs code
 * whenever a proxy is garbage-collected. That would evict a page from the back-forward cache, and for
 * an endpoint's last proxy it would close the endpoint. Until a proxy is released, Comlink keeps its
 * endpoint, and with that all that the endpoint's listeners refer to.
 */
export function remoteOf<Api>(endpoint: Endpoint, signal: AbortSignal): Remote<Api> {
  if (remotes.has(endpoint)) return remotes.get(endpoint) as Remote<Api>;
  const root = wrap<Record<string, () => unknown>>(endpoint);
  const methods = new Map<string, Remote<() => unknown>>();
  let released = false;
  const get = (_: unknown, name: string): unknown => {
    // As on a closed port, nothing answers.
    if (released) return () => new Promise(ignore);
    if (!methods.has(name)) methods.set(name, root[name]!);
    return methods.get(name);
  };
  const release = (): void => {
    released = true;
    for (const proxy of [root, ...methods.values()]) proxy[releaseProxy]();
  };
  // A microtask later, so that the goodbye is posted first.
  onAbort(signal, () => queueMicrotask(release));
  remotes.set(endpoint, new Proxy({}, { get }));
  return remotes.get(endpoint) as Remote<Api>;
}
