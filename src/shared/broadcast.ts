import { ignore } from './async.ts';

/** Once closed, it drops what is posted, as a port does. Comlink may still owe a reply by then. */
export function openBroadcast(name: string): BroadcastChannel {
  const channel = new BroadcastChannel(name);
  const close = channel.close.bind(channel);
  channel.close = () => {
    channel.postMessage = ignore;
    close();
  };
  return channel;
}
