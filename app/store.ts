import type { Store } from 'throughline';

/** The app's own state, in the shape that `useStore` reads. */
export function createStore<T>(value: T): Store<T> & { readonly set: (next: T) => void } {
  const listeners = new Set<() => void>();
  return {
    getSnapshot: () => value,
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    set(next) {
      value = next;
      for (const listener of listeners) listener();
    },
  };
}
