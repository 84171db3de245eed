import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { bundled } from '../support/bundled.ts';

const FILE = /server[/\\]host[/\\]records[/\\]commit\.ts$/;
const FENCE = 'AND lease IN ${batch.map(({ lease }) => lease)}';

/** A node's script whose commits do not check the lease. The source stays as it is. */
export function unfencedScript() {
  async function withoutFence({ path }) {
    const pieces = (await readFile(path, 'utf8')).split(FENCE);
    if (pieces.length !== 2) throw new Error(`${path} does not have this once: ${FENCE}`);
    return { contents: pieces.join(''), loader: 'ts' };
  }
  const plugin = { name: 'unfence', setup: (b) => b.onLoad({ filter: FILE }, withoutFence) };
  return bundled(join(import.meta.dirname, 'node.ts'), [plugin]);
}
