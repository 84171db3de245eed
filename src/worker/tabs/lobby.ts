import { onAbort } from '../../shared/async.ts';
import { openBroadcast } from '../../shared/broadcast.ts';
import type { LobbyMessage } from '../../shared/protocol.ts';

/** Without SharedWorker, the elected worker gives each tab that says hello a channel of its own. */
export function answerLobby(
  name: string,
  worker: string,
  signal: AbortSignal,
  serve: (channel: BroadcastChannel) => void,
): void {
  const lobby = new BroadcastChannel(name);
  const post = (message: LobbyMessage): void => lobby.postMessage(message);
  // A tab says hello again when it hears of the election, and the first may have arrived too.
  let welcomed: string[] = [];
  lobby.addEventListener('message', ({ data }: MessageEvent<LobbyMessage>) => {
    if (data.type !== 'hello' || welcomed.includes(data.tab)) return;
    welcomed = [...welcomed.slice(-200), data.tab];
    const channel = `throughline:${worker}:${data.tab}`;
    serve(openBroadcast(channel));
    post({ type: 'welcome', tab: data.tab, worker, channel });
  });
  post({ type: 'elected', worker });
  onAbort(signal, () => lobby.close());
}
