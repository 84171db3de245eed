import { setImmediate as nextTask } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

/** In several rounds, since what a finalizer lets go of is collected only in a later one. */
export async function collectGarbage() {
  for (let round = 0; round < 5; round++) {
    await nextTask();
    gc();
  }
}
