// Playwright shows nothing of a SharedWorker, so workers of both kinds are reached over CDP.
import { expect } from '@playwright/test';

/** Controls the sync workers that `origin` runs in `browser`. */
export async function controlWorkers(browser, origin) {
  const cdp = await browser.newBrowserCDPSession();
  const attached = new Set();

  async function list() {
    const { targetInfos } = await cdp.send('Target.getTargets');
    return targetInfos.filter(
      ({ type, url }) => ['shared_worker', 'worker'].includes(type) && url.startsWith(`${origin}/`),
    );
  }

  /** The worker that runs the engine. Without SharedWorker, every tab has a candidate. */
  async function owner() {
    let targets;
    await expect(async () => {
      targets = await list();
      if (targets.length > 1) {
        const owns = await Promise.all(targets.map((each) => evaluate(ownsAccount, null, each)));
        targets = targets.filter((_, index) => owns[index]);
      }
      expect(targets, 'one worker owns the account').toHaveLength(1);
    }).toPass({ timeout: 45_000 });
    return targets[0];
  }

  /** Runs `fn(arg)` in `target`, or in the owner, and resolves its result. */
  async function evaluate(fn, arg?, target?) {
    const worker = await attach(target);
    return worker.evaluate(fn, arg).finally(worker.detach);
  }

  /** Attaches to `target`, or to the owner. */
  async function attach(target?) {
    const { targetId } = target ?? (await owner());
    const worker = await session(cdp, targetId);
    attached.add(worker);
    return worker;
  }

  async function detachAll() {
    for (const worker of attached) await worker.detach();
    attached.clear();
  }

  return {
    list,
    attach,
    evaluate,
    /** Ends `target`, or the owner, with no warning to its tabs. */
    async kill(target?) {
      const { targetId, type } = target ?? (await owner());
      // While a debugger is attached to a shared worker, its successor waits for that debugger.
      await detachAll();
      if (type === 'shared_worker') await cdp.send('Target.closeTarget', { targetId });
      else {
        // CDP cannot close a dedicated worker, and the reply may die with the worker.
        const worker = await session(cdp, targetId);
        await worker.send('Runtime.evaluate', { expression: 'close()' }).catch(() => {});
        await worker.detach();
      }
      const ids = async () => (await list()).map((each) => each.targetId);
      await expect.poll(ids, 'the worker ends').not.toContain(targetId);
    },
    async close() {
      await detachAll();
      await cdp.detach();
    },
  };
}

/** Runs in a worker. Only a lock of its own tells it its client id. */
function ownsAccount() {
  const probe = `probe:${crypto.randomUUID()}`;
  return navigator.locks.request(probe, async () => {
    const { held } = await navigator.locks.query();
    const self = held.find(({ name }) => name === probe).clientId;
    return held.some(({ name, clientId }) => name.includes(':owner:') && clientId === self);
  });
}

async function session(cdp, targetId) {
  const { sessionId } = await cdp.send('Target.attachToTarget', { targetId, flatten: false });
  const calls = new Map();
  const listeners = [];
  let lastId = 0;

  cdp.on('Target.receivedMessageFromTarget', (event) => {
    if (event.sessionId !== sessionId) return;
    const { id, result, error, method, params } = JSON.parse(event.message);
    if (error) calls.get(id)?.reject(new Error(error.message));
    else calls.get(id)?.resolve(result);
    calls.delete(id);
    for (const [name, listener] of listeners) if (name === method) listener(params);
  });
  cdp.on('Target.detachedFromTarget', (event) => {
    if (event.sessionId !== sessionId) return;
    for (const { reject } of calls.values()) reject(new Error('The worker has ended.'));
  });

  function send(method, params = {}) {
    return new Promise((resolve, reject) => {
      const id = ++lastId;
      calls.set(id, { resolve, reject });
      const message = JSON.stringify({ id, method, params });
      cdp.send('Target.sendMessageToTarget', { sessionId, message }).catch(reject);
    });
  }

  return {
    send,
    on: (method, listener) => void listeners.push([method, listener]),
    async evaluate(fn, arg?) {
      const { result, exceptionDetails } = await send('Runtime.evaluate', {
        expression: `(${String(fn)})(${JSON.stringify(arg)})`,
        awaitPromise: true,
        returnByValue: true,
      });
      if (exceptionDetails) throw new Error(result.description ?? exceptionDetails.text);
      return result.value;
    },
    /** Wedges the worker: it lives and keeps its locks, but answers nothing. */
    async pause() {
      await send('Debugger.enable');
      await send('Debugger.pause');
    },
    resume: () => send('Debugger.disable'),
    /** Harmless once the worker has ended. */
    detach: () => cdp.send('Target.detachFromTarget', { sessionId }).catch(() => {}),
  };
}

/** Freezes a tab, and resolves a function that wakes it. Lifecycle states do nothing under Playwright. */
export async function freeze(page) {
  const cdp = await page.context().newCDPSession(page);
  await cdp.send('Debugger.enable');
  await cdp.send('Debugger.pause');
  return () => cdp.detach();
}
