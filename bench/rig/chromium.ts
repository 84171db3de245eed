// Chromium over bare CDP. Playwright would report each frame of a tab's socket to this process,
// which would slow the peers and not a worker.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { launchOptions } from '../../e2e/support/chromium.js';

const CALL_LIMIT_MS = 300_000;

const FLAGS = [
  '--headless',
  '--no-sandbox',
  '--disable-gpu',
  '--disable-extensions',
  '--disable-dev-shm-usage',
  '--remote-debugging-pipe',
  // Every tab runs as if it were in front.
  '--disable-background-timer-throttling',
  '--disable-backgrounding-occluded-windows',
  '--disable-renderer-backgrounding',
];
// A spare process would start in the middle of a measure, and a cached page would hold its locks.
const DISABLED_FEATURES = ['SpareRendererForSitePerProcess', 'BackForwardCache'];

export async function launch(profile) {
  const { executablePath, args } = launchOptions(DISABLED_FEATURES);
  const child = spawn(
    executablePath,
    [...args, ...FLAGS, `--user-data-dir=${profile}`, 'about:blank'],
    { stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] },
  );
  const exited = once(child, 'exit');
  const [, , , input, output] = child.stdio;
  const messages = new EventEmitter().setMaxListeners(0);
  let count = 0;
  let rest = '';
  output.setEncoding('utf8').on('data', (data) => {
    const texts = (rest + data).split('\0');
    rest = texts.pop();
    for (const message of texts.map((text) => JSON.parse(text))) {
      messages.emit(String(message.id ?? `${message.sessionId} ${message.method}`), message);
    }
  });
  for (const pipe of [input, output]) pipe.on('error', () => child.kill());
  child.on('exit', () => {
    if (messages.listenerCount('error') > 0) messages.emit('error', new Error('Chromium ended.'));
  });

  const next = (name) => once(messages, name, { signal: AbortSignal.timeout(CALL_LIMIT_MS) });

  async function send(method, params = {}, sessionId?) {
    input.write(`${JSON.stringify({ id: ++count, method, params, sessionId })}\0`);
    const [{ result, error }] = await next(String(count));
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  async function attach(targetId) {
    const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
    return {
      send: (method, params?) => send(method, params, sessionId),
      next: (method) => next(`${sessionId} ${method}`),
      detach: () => send('Target.detachFromTarget', { sessionId }),
      async evaluate(expression) {
        const params = { expression, awaitPromise: true, returnByValue: true };
        const { result, exceptionDetails } = await send('Runtime.evaluate', params, sessionId);
        if (exceptionDetails) throw new Error(result.description);
        return result.value;
      },
    };
  }

  return {
    send,
    version: (await send('Browser.getVersion')).product,

    async newTab() {
      const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
      const tab = await attach(targetId);
      await tab.send('Page.enable');
      return {
        ...tab,
        async goto(url) {
          await Promise.all([tab.next('Page.loadEventFired'), tab.send('Page.navigate', { url })]);
        },
        /** Calls a method of the page's probe. */
        call: (method, ...values) => tab.evaluate(`probe.${method}(...${JSON.stringify(values)})`),
        close: () => send('Target.closeTarget', { targetId }),
      };
    },

    /** Attaches to the shared worker whose name has `store` in it. */
    async worker(store) {
      const { targetInfos } = await send('Target.getTargets');
      const isIt = ({ type, title }) => type === 'shared_worker' && title.includes(store);
      return attach(targetInfos.find(isIt).targetId);
    },

    async close() {
      send('Browser.close').catch(() => child.kill());
      await exited;
    },
  };
}
