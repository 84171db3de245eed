import { readLocal, writeLocal } from './local.ts';
import { ownName } from './root.ts';
import { createStore } from './store.ts';

interface HostLabel {
  readonly kind: string;
  /** What to call the agent. */
  readonly agent: string;
}

const KIND_KEY = ownName('throughline-app:host');
const agentKey = (kind: string): string => ownName(`throughline-app:agent:${kind}`);

const NAMES: Record<string, string> = {
  kandev: 'Kandev',
  deepseek: 'DeepSeek Harness',
  opencode: 'OpenCode',
};

export const KINDS = ['embedded', ...Object.keys(NAMES)];

function servedKind(): string {
  // A page from the service worker's cache names the Host that was there when it was cached.
  const latest = navigator.serviceWorker?.controller ? readLocal(KIND_KEY) : undefined;
  const meta = document.querySelector<HTMLMetaElement>('meta[name="throughline-host"]');
  return latest ?? meta?.content ?? 'embedded';
}

const kind = servedKind();

export const host = createStore<HostLabel>({
  kind,
  agent: readLocal(agentKey(kind)) ?? NAMES[kind] ?? 'Agent',
});

/** Whether a login proxy in front of the server has turned this browser away. */
export const loginExpired = createStore(false);

/** Whether the server takes this page for another site's, as it does behind most proxies. */
export const originRefused = createStore(false);

/** No cache answers it, so a visit meets that proxy's login. The server then returns to the app. */
export const LOGIN_URL = 'host/sign-in';

async function askServer(): Promise<Partial<HostLabel> | null> {
  // A socket never says why it was refused. A POST names its origin too, and its answer can be read.
  const response = await fetch('host.json', { method: 'POST', redirect: 'manual' });
  const text = await response.text();
  const turnedAway = response.type === 'opaqueredirect' || [401, 403].includes(response.status);
  originRefused.set(turnedAway && text.includes('--allow-origin'));
  loginExpired.set(turnedAway && !originRefused.getSnapshot());
  return JSON.parse(text) as Partial<HostLabel> | null;
}

/** Asks the server what it serves now, and reloads if that is another kind of Host. */
export async function checkHost(): Promise<void> {
  // Offline, what was remembered will do.
  const served = await askServer().catch(() => null);
  if (!served?.kind) return;

  const remembered = writeLocal(KIND_KEY, served.kind);
  if (served.agent) writeLocal(agentKey(served.kind), served.agent);
  if (served.kind !== kind) {
    if (remembered) location.reload();
  } else if (served.agent) {
    host.set({ kind, agent: served.agent });
  }
}
