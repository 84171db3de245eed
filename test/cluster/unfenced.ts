import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { bundled } from '../support/bundled.ts';

const FILE = /server[/\\]host[/\\]records[/\\]commit\.ts$/;
const FENCES = [
  'AND lease IN ${batch.map(({ lease }) => lease)}',
  'AND sessions.lease = given.lease',
];

/** A node's script whose commits do not check the lease. The source stays as it is. */
export function unfencedScript() {
  async function withoutFences({ path }) {
    let contents = await readFile(path, 'utf8');
    for (const fence of FENCES) {
      const pieces = contents.split(fence);
      if (pieces.length !== 2) throw new Error(`${path} does not have this once: ${fence}`);
      contents = pieces.join('');
    }
    return { contents, loader: 'ts' };
  }
  const plugin = { name: 'unfence', setup: (b) => b.onLoad({ filter: FILE }, withoutFences) };
  return bundled(join(import.meta.dirname, 'node.ts'), [plugin]);
}
