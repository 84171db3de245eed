// Replaces a function or a method of the product as its module loads. Only its name has to be
// known, so a wrapper outlives edits to its body and moves between files.

import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Plugin } from 'esbuild';

const SOURCE = join(import.meta.dirname, '../../src');
const FOLDERS = ['shared', 'client', 'worker'];

/**
 * By `name` or `Class.method`, a function from the original to its replacement. It is bundled as
 * text, so it can use nothing around it. In its module, each private `#name` becomes `$name`.
 */
export type Wrappers = Record<string, (original: any) => unknown>;

/** The names are looked for in the engine, or else in one adapter. */
export async function wrapping(all: Wrappers[], adapter?: string): Promise<Plugin> {
  const sources = await readSources(adapter ? [`worker/hosts/${adapter}`] : FOLDERS);
  const wrapped = new Map<string, string>();
  for (const [target, wrapper] of all.flatMap((wrappers) => Object.entries(wrappers))) {
    const [name, method] = target.split('.');
    const declares = new RegExp(`^(export )?(async )?(function|class) ${name}\\b`, 'm');
    const paths = Array.from(sources.keys()).filter((path) => declares.test(sources.get(path)!));
    if (paths.length !== 1) throw new Error(`${paths.length} files declare ${name}, not one.`);
    const [path] = paths;
    const place = method ? `${name}.prototype.${method}` : name;
    wrapped.set(
      path,
      `${wrapped.get(path) ?? sources.get(path)!.replaceAll(/#(?=[a-z])/g, '$')}
      if (!${place}) throw new Error('There is no ${target}.');
      ${place} = ((__name) => ${wrapper.toString()})((named) => named)(${place});`,
    );
  }
  return {
    name: 'wrapping',
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
        wrapped.has(path) ? { contents: wrapped.get(path), loader: 'ts' } : undefined,
      ),
  };
}

async function readSources(folders: string[]): Promise<Map<string, string>> {
  const sources = new Map<string, string>();
  for (const folder of folders.map((name) => join(SOURCE, name))) {
    for (const file of await readdir(folder, { recursive: true })) {
      if (!file.endsWith('.ts') || file.startsWith('hosts')) continue;
      sources.set(join(folder, file), await readFile(join(folder, file), 'utf8'));
    }
  }
  return sources;
}
