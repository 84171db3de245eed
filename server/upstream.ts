import { WebSocket } from 'ws';
import { abortable, ignore } from '../src/shared/async.ts';
import { hasCode, ThroughlineError, toInfo } from '../src/shared/errors.ts';
import type { Adapter } from '../src/worker/connection/contract.ts';
import { deepseek } from '../src/worker/hosts/deepseek/index.ts';
import { kandev } from '../src/worker/hosts/kandev/index.ts';
import { opencode } from '../src/worker/hosts/opencode/index.ts';
import type { Upstream } from './options.ts';

const CHECK_MS = 30_000;

const HOSTS: Record<Upstream['kind'], { name: string; adapter: (url: string) => Adapter }> = {
  kandev: { name: 'Kandev', adapter: (url) => kandev({ url }) },
  deepseek: { name: 'DeepSeek Harness', adapter: (url) => deepseek({ url }) },
  opencode: { name: 'OpenCode', adapter: (url) => opencode({ url }) },
};

/** Resolves words for the Host. Throws if the app could never use it. */
export async function checkUpstream(upstream: Upstream): Promise<string> {
  const { name } = HOSTS[upstream.kind];
  return (await needsLogin(upstream)) ? `${name}, which needs a login` : name;
}

/** Connects once as the app will, but without credentials. */
async function needsLogin({ kind, url }: Upstream): Promise<boolean> {
  // Adapters are written for a worker, and Node 20 has no WebSocket.
  globalThis.WebSocket ??= WebSocket as never;
  const { name, adapter } = HOSTS[kind];
  const check = new AbortController();
  const late = new ThroughlineError('timeout', `It did not answer within ${CHECK_MS / 1000} s.`);
  const timer = setTimeout(() => check.abort(late), CHECK_MS);
  try {
    const connecting = adapter(url).connect({ list: ignore, closed: ignore }, check.signal);
    await abortable(connecting, check.signal);
    return false;
  } catch (cause) {
    if (hasCode(cause, 'needs-auth')) {
      if (kind !== 'deepseek') return true;
      const problem = 'It asks for a sign-in, as later versions and other Hosts do.';
      throw new Error(`Cannot use ${name} at ${url}: ${problem}`, { cause });
    }
    const hint = hasCode(cause, 'offline') ? ` Is it running?${systemCode(cause)}` : '';
    throw new Error(`Cannot use ${name} at ${url}: ${toInfo(cause).message}${hint}`, { cause });
  } finally {
    clearTimeout(timer);
    check.abort();
  }
}

/** Such as ECONNREFUSED or a certificate's problem, which fetch buries among its causes. */
function systemCode(error: unknown): string {
  if (!(error instanceof Error)) return '';
  const { code } = error as NodeJS.ErrnoException;
  return code && !(error instanceof ThroughlineError) ? ` (${code})` : systemCode(error.cause);
}
