import { beforeListening } from '../shared/async.ts';

/**
 * The engine listens to one signal once for each open session and each call in flight. Node takes
 * more than ten listeners for a leak, and would print a warning in the user's tests.
 */
export function allowManyListeners(): void {
  const events = globalThis.process?.getBuiltinModule?.('node:events');
  beforeListening((signal) => events?.setMaxListeners(Infinity, signal));
}
