// Counts what a worker or a tab asks of IndexedDB, from outside the product.
import { weigh } from '../weigh.ts';

/** Runs in the worker or the tab. It is sent there as source, so it must stand alone. */
function install(weighOf) {
  const counts = (self.metered = { written: 0, read: 0, reads: 0 });
  const { prototype } = IDBObjectStore;
  const put = Reflect.get(prototype, 'put');
  prototype.put = function (...record) {
    counts.written += weighOf(record);
    return put.apply(this, record);
  };
  for (const method of ['get', 'getAll', 'getAllRecords', 'openCursor']) {
    const read = prototype[method];
    prototype[method] = function (...query) {
      const request = read.apply(this, query);
      // The owner reads its epoch every few seconds, whatever the user does.
      if (this.transaction.mode === 'readonly' && query[0] !== 'epoch') counts.reads++;
      request.addEventListener('success', () => {
        const { result } = request;
        counts.read += weighOf(method === 'openCursor' ? result?.value : result);
      });
      return request;
    };
  }
}

/** Resolves a function that gives the bytes `written` and `read`, and the `reads` outside writes. */
export async function meterDisk(target) {
  await target.evaluate(`(${install.toString()})(${weigh.toString()})`);
  return () => target.evaluate('metered');
}

/** The CPU time that `action` costs the processes that run tabs and workers, in ms. */
export async function cpuMs({ browser }, action) {
  const read = async () => (await browser.send('SystemInfo.getProcessInfo')).processInfo;
  const before = new Map((await read()).map(({ id, cpuTime }) => [id, cpuTime]));
  await action();
  return (await read())
    .filter(({ type }) => type === 'renderer')
    .reduce((sum, { id, cpuTime }) => sum + 1000 * (cpuTime - (before.get(id) ?? 0)), 0);
}
